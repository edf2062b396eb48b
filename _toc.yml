format: jb-book
root: book/index
parts:
  - caption: See it work
    chapters:
      - file: book/first_steps
      - file: book/play
      - file: hardware_notebooks/own_robot
  - caption: The method
    chapters:
      - file: book/method/problem
      - file: book/method/shapes
      - file: book/method/likelihood
      - file: book/method/simulator
      - file: book/method/violation
      - file: book/method/envelope
      - file: book/method/information
      - file: book/method/cem
      - file: book/method/loop
  - caption: Does it reproduce?
    chapters:
      - file: book/experiments/scorecard
      - file: book/experiments/cuboids
      - file: book/experiments/platonic
      - file: book/experiments/rig_protocol
      - file: book/experiments/constants
      - file: book/experiments/ablations
  - caption: Doing better
    chapters:
      - file: book/better/pushing
      - file: book/better/smoother
      - file: book/better/surface
      - file: book/better/named_shapes
      - file: book/better/unseen
      - file: book/better/sensors
      - file: book/better/planner
      - file: book/better/sliding
      - file: book/better/accuracy
      - file: book/experiments/swaps
  - caption: Past the paper's limits
    chapters:
      - file: book/beyond/toppling
      - file: book/beyond/tosses
      - file: book/beyond/meshes
      - file: book/beyond/scans
  - caption: Priors in, grasps out
    chapters:
      - file: book/priors/known_model
      - file: book/priors/point_cloud
      - file: book/priors/grasp
  - caption: Real sensors and robots
    chapters:
      - file: book/real/own_logs
      - file: book/real/recordings
      - file: book/real/densetact
      - file: book/real/rig
        sections:
          - file: hardware_notebooks/check_connection
          - file: hardware_notebooks/calibrate
          - file: hardware_notebooks/explore_live
          - file: hardware_notebooks/replay_log
          - file: hardware_notebooks/score_reference
  - caption: Measured performance
    chapters:
      - file: book/benchmarks/speed
      - file: book/benchmarks/interfaces
      - file: book/benchmarks/solver
      - file: book/benchmarks/densetact
      - file: book/benchmarks/widgets
  - caption: Reference
    chapters:
      - file: book/reference/api
      - file: book/reference/command_line
      - file: book/reference/file_formats
      - file: book/reference/parameters
      - file: book/reference/notation
      - file: book/reference/frames
      - file: book/reference/diagnosis
      - file: book/reference/limits
      - file: book/reference/extending
      - file: book/reference/experiments
      - file: book/reference/densetact
      - file: book/reference/rig
      - file: book/reference/writing
      - file: book/reference/bibliography
