# The lead vehicle spins. The ego has little room, and the van behind it does not brake at all.
#   real2sim run pile_up --scene scene.usdz -o out
format: real2sim-scenario
version: 1
name: Pile-up
duration: 5
aftermath: 2.5
ego: {speed: 12}
actors:
  stalled:
    who: new suv
    start: {ahead: 27, speed: 0}
  spinner:
    who: [lead vehicle, new car]
    start: {ahead: 12, speed: 10}
    do:
      - replay
      - lose_control: {side: right, spin: 70, when: {time: 0.3}}
  van:
    who: new van
    start: {ahead: -11, speed: 14}
    do: replay
