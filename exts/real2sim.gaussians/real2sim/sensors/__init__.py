"""What a rig measures of a scene, in any weather, and the labels that go with it."""
