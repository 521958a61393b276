"""The sensor data set of Argoverse 2."""
