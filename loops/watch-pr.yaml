# yaml-language-server: $schema=../schemas/loop.schema.json
# Watches a pull request until CI is green.
# Set `pull`, put apprise URLs in LOOPCTL_NOTIFY, and leave it to `loopctl serve`.
goal: You are told, as soon as it is true, that CI is green on pull request {{ inputs.pull }}.
inputs:
  pull: 1
trigger:
  every: {min: 2m, max: 30m} # the maker picks each delay
  until: done
maker:
  instructions: >
    Read the pull request's check results. While any is still running, choose when to look again from how
    far they have come, and reply "No change." If one has failed, find the likely cause in the diff and give
    up with it, which tells a person. If all have passed, say so in one line.
tools: [read_file, search, github]
verification:
  - agent: >
      Read the check results yourself. Pass "No change." only while some are still running and none has
      failed. Pass any other reply only if there are checks and every one has succeeded.
publish: notify
handoff: notify
budget:
  max_turns: 2
  max_cost_usd: 0.50
  max_daily_cost_usd: 3.00
