# A slower vehicle cuts in from the next lane, and brakes hard.
#   real2sim run cut_in --scene scene.usdz --policy aeb -o out
format: real2sim-scenario
version: 1
name: Cut in
duration: 5
latency: 0.1
ego: {speed: 12}
actors:
  cutter:
    who: [lead vehicle, new van]
    start: {ahead: 19.5, lane: next, speed: 6}
    do:
      - cut_in: {seconds: 1.6, when: {distance: 15}}
      - brake: {deceleration: 7, when: {after: 1.1}}
expect: {no_collision: true, max_off_road: 0.5}
