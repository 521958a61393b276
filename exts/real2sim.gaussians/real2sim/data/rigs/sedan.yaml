# A sedan with six cameras behind its glass, 1.2 m above the road, and a LiDAR on its roof.
# Metres from the road under its middle: x forward, y left, z up. Degrees: yaw to the left, pitch up.
format: real2sim-rig
version: 1
body: sedan
cameras:
  - {name: front, position: [0.7, 0, 1.2], yaw: 0, size: [640, 360], fov: 70}
  - {name: front_left, position: [0.45, 0.72, 1.2], yaw: 60, size: [640, 360], fov: 70}
  - {name: front_right, position: [0.45, -0.72, 1.2], yaw: -60, size: [640, 360], fov: 70}
  - {name: back_left, position: [-0.6, 0.75, 1.2], yaw: 120, size: [640, 360], fov: 70}
  - {name: back_right, position: [-0.6, -0.75, 1.2], yaw: -120, size: [640, 360], fov: 70}
  - {name: back, position: [-1.45, 0, 1.2], yaw: 180, size: [640, 360], fov: 70}
lidars:
  - {name: top, position: [0, 0, 1.7], beams: 32, steps: 1024, range: [1, 100]}
