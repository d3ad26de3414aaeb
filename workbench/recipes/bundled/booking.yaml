# The requests and their labels come from the SNIPS benchmark. See sample_responses/README.md.
# After a change to the prompt, schema or settings, run sample_responses/booking/record.py again.
format: 1
name: booking
description: Extract the details of a restaurant booking. A first draft, with one example.

model:
  name: demo
  temperature: 0
  max_tokens: 160

retry:
  attempts: 1

schema:
  type: object
  properties:
    city: {type: [string, "null"]}
    country: {type: [string, "null"]}
    cuisine: {type: [string, "null"]}
    facility: {type: [string, "null"]}
    party_size_description: {type: [string, "null"]}
    party_size_number: {type: [string, "null"]}
    poi: {type: [string, "null"]}
    restaurant_name: {type: [string, "null"]}
    restaurant_type: {type: [string, "null"]}
    served_dish: {type: [string, "null"]}
    sort: {type: [string, "null"]}
    spatial_relation: {type: [string, "null"]}
    state: {type: [string, "null"]}
    time_range: {type: [string, "null"]}
  additionalProperties: false

inputs:
  - input: I would like to book a restaurant in Tanzania that is within walking distance for my mom and I
    expected: {country: Tanzania, party_size_description: my mom and I, restaurant_type: restaurant,
      spatial_relation: within walking distance, city: null, cuisine: null, facility: null,
      party_size_number: null, poi: null, restaurant_name: null, served_dish: null, sort: null, state: null,
      time_range: null}
  - input: Book a reservation for a restaurant not far from MA
    expected: {restaurant_type: restaurant, spatial_relation: not far, state: MA, city: null, country: null,
      cuisine: null, facility: null, party_size_description: null, party_size_number: null, poi: null,
      restaurant_name: null, served_dish: null, sort: null, time_range: null}
  - input: book spot for mavis, sheila and I in Syria at elevenses

prompt:
  instructions: |
    Extract the details of this restaurant booking.
    Copy the request's own words. Leave out what it does not say.
  examples:
    - input: need a table at a close-by restaurant right now in Marco
      output: {city: Marco, restaurant_type: restaurant, spatial_relation: close-by, time_range: now}
