# Twelve cameras with every kind of lens, and two LiDARs.
# Metres from the road under its middle: x forward, y left, z up. Degrees: yaw to the left, pitch up.
format: real2sim-rig
version: 1
body: suv
cameras:
  - &road
    name: front
    position: [0.75, 0, 1.5]
    size: [960, 540]
    fov: 60
    readout: 0.03 # A rolling shutter's seconds from top to bottom.
    noise: 0.004
  - {<<: *road, name: front_tele, position: [0.75, 0.06, 1.5], fov: 30}
  - {<<: *road, name: front_wide, position: [0.75, -0.06, 1.5], lens: ftheta, fov: 120, distortion: [0.01, -0.04, 0.005]}
  - {<<: *road, name: back, position: [-2.0, 0, 1.6], yaw: 180}
  - &side
    <<: *road
    name: front_left
    position: [0, 0.8, 1.5]
    yaw: 60
    fov: 90
    distortion: [-0.28, 0.09, 0, 0, -0.01] # OpenCV's k1, k2, p1, p2 and k3.
  - {<<: *side, name: front_right, position: [0, -0.8, 1.5], yaw: -60}
  - {<<: *side, name: back_left, position: [1.2, 0.96, 0.95], yaw: 140}
  - {<<: *side, name: back_right, position: [1.2, -0.96, 0.95], yaw: -140}
  - &parking
    name: fisheye_front
    position: [2.33, 0, 0.7]
    pitch: -15
    size: [640, 480]
    lens: fisheye
    fov: 195
    distortion: [0.02, -0.006, 0.001, -0.0002] # OpenCV's k1 to k4.
    noise: 0.008
  - {<<: *parking, name: fisheye_left, position: [0.85, 1.05, 1.1], yaw: 90, pitch: -35}
  - {<<: *parking, name: fisheye_right, position: [0.85, -1.05, 1.1], yaw: -90, pitch: -35}
  - {<<: *parking, name: fisheye_back, position: [-2.33, 0, 0.95], yaw: 180, pitch: -25}
lidars:
  - {name: top, position: [0, 0, 2.05], beams: 128, steps: 1800, range: [1, 200], noise: 0.02}
  - {name: bumper, position: [2.33, 0, 0.5], beams: 32, span: [-12, 12], azimuths: [-60, 60], range: [0.5, 80], noise: 0.02}
