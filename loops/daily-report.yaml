# yaml-language-server: $schema=../schemas/loop.schema.json
# Drafts a daily report, for review before it is sent.
# It goes to the apprise URLs in LOOPCTL_NOTIFY.
goal: The reply is a short, true report of the work in this repository on {{ date }}.
trigger:
  schedule: "0 17 * * 1-5"
  changed: git rev-parse HEAD # a day without commits gets no report
maker:
  instructions: >
    Read the commits since the last report, which your memory dates, or else those of the last day. Group
    them by what they mean to users, cite each by its short hash, and end with anything that looks risky.
    Write at most 200 words of plain text. Your final reply is sent as it is. Change no file.
tools: [read_file, search, bash]
workspace:
  protected: ["*"]
verification:
  - agent: >
      Spot-check three claims against the code. The report invents nothing, blames nobody, and holds nothing
      that is not meant for the whole team.
    revisions: 2
  - human: Send this report?
    until_approved: 5
publish: notify
budget:
  max_turns: 4
  max_cost_usd: 1.00
