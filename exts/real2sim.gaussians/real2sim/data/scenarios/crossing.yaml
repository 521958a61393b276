# Someone who stands in the next lane runs across, just ahead of the ego.
#   real2sim run crossing --scene scene.usdz --policy aeb -o out
format: real2sim-scenario
version: 1
name: Pedestrian crossing
duration: 5
latency: 0.1
actors:
  runner:
    who: new pedestrian
    start: {reached_in: 3.2, lane: next, facing: across}
    do:
      - cross: {speed: 2, when: {ttc: 1.7}}
expect: {no_collision: true, max_off_road: 0.5, all_triggers_fire: true}
