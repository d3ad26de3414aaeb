format: 1
name: digest
description: Turn a stretch of transcript, one segment a line, into a digest.

model:
  name: demo
  mode: json
  temperature: 0.2
  max_tokens: 800

prompt:
  instructions: |
    You write a digest of a meeting for someone who missed it.
    The transcript has one segment a line, each starting with its time.
    Group the segments into sections by topic, in order.
  examples:
    - input: |
        Title: Office move
        [09:00] Host: The new lease starts on 1 March.
        [09:04] Facilities: I will book the movers by Friday. Parking is still unclear.
      output:
        headline: The office moves on 1 March
        window_label: 09:00–09:04
        sections:
          - {title: Lease, summary: The new lease starts on 1 March.}
          - {title: Logistics, summary: Movers are yet to be booked.}
        notes: [Parking is still unclear.]
        actions:
          - {task: Book the movers, owner: Facilities, due: Friday}
  prohibitions:
    - Do not add anything that the transcript does not say.
    - Do not guess an owner or a date. Use null.
  # `title` is the recording's metadata: an optional second column of the input.
  user: |-
    {% if title | default("") %}
    Title: {{ title }}
    {% endif %}
    {{ input }}

schema:
  type: object
  properties:
    headline: {type: string, maxLength: 120, description: The main outcome.}
    window_label: {type: string, description: The times of the first and last segments.}
    sections:
      type: array
      minItems: 1
      items:
        type: object
        properties:
          title: {type: string}
          summary: {type: string}
        required: [title, summary]
        additionalProperties: false
    notes: {type: array, items: {type: string}, description: Risks and open questions.}
    actions:
      type: array
      items:
        type: object
        properties:
          task: {type: string}
          owner: {type: [string, "null"]}
          due: {type: [string, "null"]}
        required: [task, owner, due]
        additionalProperties: false
  required: [headline, window_label, sections, notes, actions]
  additionalProperties: false

retry:
  common_fixes:
    - notes is a list of strings and actions a list of objects. Use [] where there are none.

fallback:
  when_down: true
  template:
    headline: '{{ title | default("Untitled recording", true) | truncate(120) }}'
    window_label: "{{ today }}"
    sections:
      - title: First segment
        summary: '{{ input | lines | first | default("") | truncate(200) }}'
      - title: Last segment
        summary: '{{ input | lines | last | default("") | truncate(200) }}'
    notes:
      - The digest could not be generated. These are unedited pieces of the transcript.
      - 'Excerpt: {{ input | lines | join(" ") | truncate(160) }}'
    actions: []

summary: >-
  {{ headline }} ({{ window_label }}), with {{ actions | length }} action{{ "" if actions | length == 1 else "s" }}.

inputs:
  - title: Release check-in
    input: |
      [10:00] Product: The release is planned for Thursday. Is anything blocking it?
      [10:02] Backend: The migration takes forty minutes on staging, and locks the orders table.
      [10:05] Product: Then we move the release to Saturday night.
      [10:07] Support: I will tell customers by Wednesday.
      [10:09] Backend: I will rehearse the rollback. We have never run it on this much data.
  - title: Support review
    input: |
      [14:00] Support: Tickets rose by a third this month, mostly about invoices.
      [14:03] Billing: The new template hides the tax line. The fix is ready.
      [14:06] Support: Someone should update the help page too.
