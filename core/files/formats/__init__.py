"""The file formats. Each opens as a table of rows with named columns."""
