# '*' also matches the controller, whose pillar an orchestration sees.
base:
  '*':
    - site
