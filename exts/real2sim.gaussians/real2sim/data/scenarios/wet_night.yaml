# On a wet road at night, the lead vehicle brakes as hard as it can.
#   real2sim run wet_night --scene scene.usdz --policy aeb -o out
format: real2sim-scenario
version: 1
name: Wet night
weather: night-rain
duration: 5
latency: 0.1
ego: {speed: 9}
actors:
  lead:
    who: [lead vehicle, new car]
    start: {ahead: 15, speed: 8}
    do:
      - brake: {deceleration: 9, when: {time: 0.6}}
expect: {no_collision: true, max_off_road: 0.5}
