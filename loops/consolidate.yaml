# yaml-language-server: $schema=../schemas/loop.schema.json
# Folds daily logs into topic files and a short index.
# The logs are memory/logs/YYYY-MM-DD.md, and stay as they are.
# It comes due after 24 hours, once five new logs have been committed.
goal: memory/MEMORY.md and memory/topics/ hold all that still matters from the logs in memory/logs/.
trigger:
  cooldown: 24h
  when: |
    new=$(git log --max-age="$LOOPCTL_LAST_RUN_AT" --diff-filter=A --name-only --format= -- memory/logs | wc -l)
    test "$new" -ge 5
maker:
  instructions: |
    Read the logs that are newer than the "Folded through" line of memory/MEMORY.md, or all if there is none.
    - Put decisions, causes and conventions in memory/topics/TOPIC.md. Merge what repeats, keep the newer of
      two facts that conflict, write dates in full, and drop routine progress.
    - Copy each `- [ ]` line word for word, unless a log has ticked it. Keep open questions and promises too.
    - Make memory/MEMORY.md an index of at most 4,000 bytes that names every topic file, and has the line
      "Folded through: YYYY-MM-DD" with the date of the newest log.
    - All of it together may take a ninth of the logs' size, or 8,000 bytes if that is more.
tools: [read_file, search, edit_file, write_file, bash]
workspace:
  editable: [/memory/MEMORY.md, /memory/topics/]
verification:
  - name: small, current, and nothing open is lost
    run: |
      python3 - <<'END'
      import pathlib, re, sys
      def text(paths):
          return "\n".join(path.read_text("utf-8-sig", "replace") for path in paths)
      def boxes(marks, text):
          return [" ".join(line.split()) for line in re.findall(rf"(?m)^\s*[-*+]\s+\[[{marks}]\]\s(.*\S)", text)]
      home = pathlib.Path("memory")
      logs, topics = sorted(home.glob("logs/????-??-??.md")), sorted(home.glob("topics/**/*.*"))
      if not logs:
          sys.exit("There are no logs in memory/logs/.")
      index, still_open = text(home.glob("MEMORY.md")), set()
      for log in logs:
          still_open = (still_open | set(boxes(" ", text([log])))) - set(boxes("xX", text([log])))
      kept, room = f"{index}\n{text(topics)}", max(8000, len(text(logs).encode()) // 9)
      wrong = [f"Still open, and lost: - [ ] {line}" for line in sorted(still_open - set(boxes(" ", kept)))]
      wrong += [f"MEMORY.md does not name {path.name}." for path in topics if path.name not in index]
      if f"Folded through: {logs[-1].stem}" not in index:
          wrong.append(f"MEMORY.md lacks the line: Folded through: {logs[-1].stem}")
      for name, content, limit in ("MEMORY.md", index, 4000), ("The whole", kept, room):
          if len(content.encode()) > limit:
              wrong.append(f"{name} has {len(content.encode())} bytes, and may have {limit}.")
      sys.exit("\n".join(wrong) or None)
      END
  - agent: >
      Read the newest logs, and search the rest for questions, promises and blockers: none that is still open
      is missing. Every statement that was added is supported by a log.
budget:
  max_turns: 4
  max_cost_usd: 3.00
