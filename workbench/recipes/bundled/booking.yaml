# The requests were written for this project, and are model-labelled.
# After a change to the prompt, schema or settings, run sample_responses/record.py again.
format: 1
name: booking
description: Extract the details of a restaurant booking, as a first draft with one example.

model:
  name: demo
  temperature: 0
  max_tokens: 160

retry:
  attempts: 1

schema:
  type: object
  properties:
    name: {type: [string, "null"]}
    party_size: {type: [integer, "null"]}
    day: {type: [string, "null"]}
    time: {type: [string, "null"]}
    restaurant: {type: [string, "null"]}
    cuisine: {type: [string, "null"]}
    city: {type: [string, "null"]}
    seating: {type: [string, "null"]}
  additionalProperties: false

inputs:
  - input: "Table for 4 at Olive & Ash tomorrow at 7:30pm please, under Okafor"
    expected: {name: Okafor, party_size: 4, day: tomorrow, time: "7:30pm", restaurant: "Olive & Ash"}
  - input: "hi can u get us somewhere thai in leeds fri night, 6 ppl"
    expected: {party_size: 6, day: fri, time: night, cuisine: thai, city: leeds}
  - input: "could you squeeze three of us in at Pepper Lane on sat, name is Osei"

prompt:
  instructions: |
    Extract the details of this restaurant booking.
    Copy the request's own words. Leave out what it does not say.
  examples:
    - input: "Table for 2 at The Green Door on Friday at 8pm, name is Castillo"
      output: {name: Castillo, party_size: 2, day: Friday, time: "8pm", restaurant: The Green Door}
