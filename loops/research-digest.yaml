# yaml-language-server: $schema=../schemas/loop.schema.json
# Turns new papers and repositories into proposals.
# Needs OPENAI_API_KEY for the embeddings, and TELEGRAM_URL=tgram://BOT_TOKEN/CHAT_ID.
goal: >
  research/{{ item.id }}.md proposes what this project should try from the entries in hand, each with
  its source; or none of them is worth a proposal.
inputs:
  interests: Autonomous coding agents, verifying their work, and keeping their cost down.
  papers: https://export.arxiv.org/api/query?search_query=cat:cs.SE&sortBy=submittedDate&max_results=500
  repositories: https://api.github.com/search/repositories?q=created:>={since}&sort=stars&per_page=100
trigger:
  schedule: "0 3 * * *"
  timezone: UTC
items:
  feeds:
    urls:
      - "{{ inputs.papers }}"
      - "{{ inputs.repositories }}"
    about: "{{ inputs.interests }}"
    model: openai/text-embedding-3-small
maker:
  instructions: >
    Read the sources that look useful, and enough of this repository to know what it does already.
    Write at most five proposals. Each has a `## ` heading, what the source shows, what to change here
    and how to tell that it helped, and then a line `Source: LINK` with the entry's link exactly as given.
    Your final reply is sent to a chat: one plain line for each proposal, with its link.
    If nothing is worth proposing, write no file.
tools:
  - read_file
  - search
  - write_file
  - edit_file
  - web_fetch: [arxiv.org, github.com, raw.githubusercontent.com]
workspace:
  editable: ["/research/{{ item.id }}.md"]
verification:
  - name: one new source each
    run: |
      file=research/$LOOPCTL_ITEM_ID.md
      test -e "$file" || exit 0
      sources=$(sed -n 's/^Source: *\([^[:space:]]*\).*/\1/p' "$file" | sort -u)
      if grep -vxF -e "$LOOPCTL_ITEM_LINKS" <<<"$sources"; then
        echo "Every proposal needs a line 'Source: LINK', with a link from the entries in hand."; exit 1
      fi
      if [ "$(grep -c '^## ' "$file")" != "$(grep -c . <<<"$sources")" ]; then
        echo "Every '## ' proposal needs one source of its own."; exit 1
      fi
  - agent: >
      Fetch every source. Each says what its proposal claims, with no invented figure, and each proposal
      is a concrete change to this project. The reply matches the file. If there is no file, no entry
      clearly deserved a proposal.
publish:
  - notify: TELEGRAM_URL
memory: research-log.md
budget:
  max_turns: 4
  max_cost_usd: 1.50
