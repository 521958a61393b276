"""What runs leave: layers, videos and reports."""
