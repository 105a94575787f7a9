"""One YAML contract per published table. `geosid.contracts` reads them."""
