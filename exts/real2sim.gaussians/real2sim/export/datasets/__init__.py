"""Labelled data sets in the formats that training code reads, each with a manifest that reproduces it."""
