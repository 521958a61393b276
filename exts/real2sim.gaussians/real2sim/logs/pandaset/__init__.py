"""The PandaSet data set."""
