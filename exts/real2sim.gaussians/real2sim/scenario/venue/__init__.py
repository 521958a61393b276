"""What runs of a scenario share: the edited scene, its road map, its cast and their recorded ways."""
