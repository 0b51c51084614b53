"""Checks of an app that retrieves passages and answers from them."""
