"""Any long work: its admission, allowance, lease and driver."""
