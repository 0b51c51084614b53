"""Cases, variants and a caller go in, and results come out, under one budget. It knows no store or lease."""
