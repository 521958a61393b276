"""The Waymo Open Dataset's perception segments: v1 TFRecord and v2 Parquet."""
