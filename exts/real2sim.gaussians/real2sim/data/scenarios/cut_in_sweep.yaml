# A thousand cut-ins, seen by one 32-beam LiDAR. A run that collides stops at contact.
#   real2sim run cut_in_sweep --scene scene.usdz -o out
format: real2sim-scenario
version: 1
name: Cut-in sweep
policy: aeb
rig: sedan
sensors: top
duration: 5
crash: stop
ego: {speed: 11}
actors:
  cutter:
    who: [lead vehicle, new van]
    start: {ahead: 16, lane: next, speed: 6}
    do:
      - cut_in: {seconds: 1.6, when: {distance: 12}}
      - brake: {deceleration: 7, when: {after: 1.4}}
expect: {no_collision: true, max_off_road: 0.5}
sweep:
  runs: 1000
  vary:
    ego.speed: {uniform: [9, 14]}
    latency: {uniform: [0, 0.4]}
    actors.cutter.start.ahead: {uniform: [13, 20]}
