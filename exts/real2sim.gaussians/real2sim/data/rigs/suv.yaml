# An SUV with six cameras on a roof rack, 1.8 m above the road, and a LiDAR over them.
# Metres from the road under its middle: x forward, y left, z up. Degrees: yaw to the left, pitch up.
format: real2sim-rig
version: 1
body: suv
cameras:
  - {name: front, position: [0.55, 0, 1.8], yaw: 0, size: [640, 360], fov: 70}
  - {name: front_left, position: [0.45, 0.62, 1.8], yaw: 60, size: [640, 360], fov: 70}
  - {name: front_right, position: [0.45, -0.62, 1.8], yaw: -60, size: [640, 360], fov: 70}
  - {name: back_left, position: [-0.6, 0.68, 1.8], yaw: 120, size: [640, 360], fov: 70}
  - {name: back_right, position: [-0.6, -0.68, 1.8], yaw: -120, size: [640, 360], fov: 70}
  - {name: back, position: [-1.75, 0, 1.8], yaw: 180, size: [640, 360], fov: 70}
lidars:
  - {name: top, position: [0, 0, 2.1], beams: 64, span: [-22, 12], steps: 1024, range: [1, 120]}
