"""Models at a vendor, or at any server that speaks its protocol."""
