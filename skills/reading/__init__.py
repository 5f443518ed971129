"""The reading layer: any source in, one typed Parquet table out."""
