"""The search for a better prompt, as the library and the command line call it."""
