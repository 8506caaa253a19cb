- id: loopctl-validate
  name: loopctl validate
  description: Find every problem in loop files.
  entry: loopctl validate
  language: python
  files: ^loops/.*\.ya?ml$
  exclude: \.replies\.ya?ml$
  require_serial: true
