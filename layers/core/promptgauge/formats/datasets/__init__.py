"""The rows of CSV, XLSX, JSON and YAML files."""
