# The hands of Garth Zeglin's public-domain clock model: red oak, 673 kg/m^3. SI units, in the
# bezel's frame with the hands at 12:00. Mass, centre and inertia (at the centre of mass) are the
# CAD figures as published. The outline only shapes the meshes.
hour:
  mass: 0.584
  centre: [0.0, -0.019, 0.14]
  ixx: 0.019
  iyy: 0.0005081
  izz: 0.02
  colour: 0.05 0.6 0.15 1
  outline: {tip: 0.35, width: 0.05, weight_radius: 0.075, weight_at: -0.2, z: [0.13, 0.15]}
minute:
  mass: 0.789
  centre: [0.0, -0.025, 0.11]
  ixx: 0.039
  iyy: 0.001
  izz: 0.041
  colour: 0.9 0.0 0.08 1
  outline: {tip: 0.49, width: 0.04, weight_radius: 0.10, weight_at: -0.2, z: [0.10, 0.12]}
