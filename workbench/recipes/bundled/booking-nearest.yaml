# The requests were written for this project, and are model-labelled.
# After a change to the prompt, schema or settings, run sample_responses/record.py again.
format: 2
name: booking-nearest
description: The booking recipe, showing each input the 8 most similar of 60 examples.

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
  nearest_examples: 8
  examples:
    - input: "Table for 2 at The Green Door on Friday at 8pm, name is Castillo"
      output: {name: Castillo, party_size: 2, day: Friday, time: "8pm", restaurant: The Green Door}
    - input: "anywhere chinese in liverpool for 5 tonight"
      output: {party_size: 5, day: tonight, cuisine: chinese, city: liverpool}
    - input: "Three of us for lunch on Monday, outside if it's dry"
      output: {party_size: 3, day: Monday, time: lunch, seating: outside}
    - input: "I would like to book Harbour Lights for ten people on 2 April. My name is Mr Adeyemi."
      output: {name: Mr Adeyemi, party_size: 10, day: "2 April", restaurant: Harbour Lights}
    - input: "just me, at the bar, 9ish"
      output: {party_size: 1, time: "9ish", seating: bar}
    - input: "4 people sorry 5 people, Sunday 6pm"
      output: {party_size: 5, day: Sunday, time: "6pm"}
    - input: "Do you have a private room at Maison Claire for 20?"
      output: {party_size: 20, restaurant: Maison Claire, seating: private room}
    - input: "JAPANESE FOR 2 IN OXFORD TOMORROW"
      output: {party_size: 2, day: TOMORROW, cuisine: JAPANESE, city: OXFORD}
    - input: "Can you try Fig Tree for next Saturday? party of six"
      output: {party_size: 6, day: next Saturday, restaurant: Fig Tree}
    - input: "Our train gets into Bath at 5 so a table at 7 please, 2 adults and 1 child"
      output: {party_size: 3, time: "7", city: Bath}
    - input: "my husband and I want a booth at Rudy's Corner"
      output: {party_size: 2, restaurant: "Rudy's Corner", seating: booth}
    - input: "Team dinner, 14 of us, Thu 18:30, something Vietnamese"
      output: {party_size: 14, day: Thu, time: "18:30", cuisine: Vietnamese}
    - input: "breakfast sun 9.15 for 4 @ early bird"
      output: {party_size: 4, day: sun, time: "9.15", restaurant: early bird}
    - input: "No more pizza. Spanish please, in Brighton, for three."
      output: {party_size: 3, cuisine: Spanish, city: Brighton}
    - input: "Is Lantern Court open for bookings?"
      output: {restaurant: Lantern Court}
    - input: "This is Ingrid Sauer. Two for Christmas Eve at 7pm."
      output: {name: Ingrid Sauer, party_size: 2, day: Christmas Eve, time: "7pm"}
    - input: "pls get Tamarind Row for 8, 8:15pm, terrace if poss"
      output: {party_size: 8, time: "8:15pm", restaurant: Tamarind Row, seating: terrace}
    - input: "It's my son's 18th on May 30th and there will be nine of us in Durham"
      output: {party_size: 9, day: "May 30th", city: Durham}
    - input: "Move it from Wednesday to Friday, same 6 people, 1pm"
      output: {party_size: 6, day: Friday, time: "1pm"}
    - input: "vegetarian, norwich, sat, 3"
      output: {party_size: 3, day: sat, cuisine: vegetarian, city: norwich}
    - input: "Me and two colleagues at Foundry Kitchen, 12:45"
      output: {party_size: 3, time: "12:45", restaurant: Foundry Kitchen}
    - input: "Name: J. Kowalczyk / Guests: 7 / Date: 11/08 / Time: 20:00"
      output: {name: "J. Kowalczyk", party_size: 7, day: "11/08", time: "20:00"}
    - input: "something persian close to the river in Reading at 7 o'clock"
      output: {time: "7 o'clock", cuisine: persian, city: Reading}
    - input: "Table for one by the window at Slate, noon. Thanks, Yusuf"
      output: {name: Yusuf, party_size: 1, time: noon, restaurant: Slate, seating: window}
    - input: "Driving from Boston to Portland on the 3rd, want barbecue, six people"
      output: {party_size: 6, day: "the 3rd", cuisine: barbecue, city: Portland}
    - input: "book cafe 21 for 4 at 2"
      output: {party_size: 4, time: "2", restaurant: "cafe 21"}
    - input: A dozen of us for curry on Tuesday night
      output: {party_size: 12, day: Tuesday, time: night, cuisine: curry}
    - input: "Hi, Marcus here from sales. Lunch for 5 on Wednesday at The Exchange."
      output: {name: Marcus, party_size: 5, day: Wednesday, time: Lunch, restaurant: The Exchange}
    - input: "garden table in Lyon for 4, 19h45"
      output: {party_size: 4, time: "19h45", city: Lyon, seating: garden}
    - input: "Got anything for today?"
      output: {day: today}
    - input: "We're 7, Mother's Day, at Willow Bank, put it under Tanaka"
      output: {name: Tanaka, party_size: 7, day: "Mother's Day", restaurant: Willow Bank}
    - input: "mexican resturaunt for 3 in denver on thrusday"
      output: {party_size: 3, day: thrusday, cuisine: mexican, city: denver}
    - input: "Somewhere upstairs at Il Faro, two people, half past seven"
      output: {party_size: 2, time: half past seven, restaurant: Il Faro, seating: upstairs}
    - input: "Working breakfast 8am Tuesday, 6 attendees, downtown Seattle"
      output: {party_size: 6, day: Tuesday, time: "8am", city: Seattle}
    - input: "Priya told me to try The Old Forge. For 2 on Saturday, name Brandt."
      output: {name: Brandt, party_size: 2, day: Saturday, restaurant: The Old Forge}
    - input: "x4 7pm burgers"
      output: {party_size: 4, time: "7pm", cuisine: burgers}
    - input: "Rooftop at Skylark in Melbourne this Friday, group of 11"
      output: {party_size: 11, day: this Friday, restaurant: Skylark, city: Melbourne, seating: Rooftop}
    - input: Looking for Peruvian food in Madrid for me and my sister
      output: {party_size: 2, cuisine: Peruvian, city: Madrid}
    - input: "Table for 6, ring 01632 960555 to confirm. O'Neill."
      output: {name: "O'Neill", party_size: 6}
    - input: "The match finishes at 5, so 5:30 at The Dugout for eight, Nov 12"
      output: {party_size: 8, day: "Nov 12", time: "5:30", restaurant: The Dugout}
    - input: "hotpot saturday 6pm 5 adults 2 kids"
      output: {party_size: 7, day: saturday, time: "6pm", cuisine: hotpot}
    - input: "Please arrange a table for Prof. Iyer and one guest in Vienna on 8 September."
      output: {name: "Prof. Iyer", party_size: 2, day: "8 September", city: Vienna}
    - input: "Inside please, not the patio. Cobb & Co, Thursday, 4 ppl"
      output: {party_size: 4, day: Thursday, restaurant: "Cobb & Co", seating: Inside}
    - input: "seafood in galway for 9, hen do, july 4 around 8"
      output: {party_size: 9, day: "july 4", time: "8", cuisine: seafood, city: galway}
    - input: "Kindly keep a table at Bramble from 1.15 tomorrow"
      output: {day: tomorrow, time: "1.15", restaurant: Bramble}
    - input: "2 for tacos"
      output: {party_size: 2, cuisine: tacos}
    - input: "hey its Jo, counter seats at Noodle Lab tonight 9:30 for two"
      output: {name: Jo, party_size: 2, day: tonight, time: "9:30", restaurant: Noodle Lab, seating: counter}
    - input: "Moroccan. Leicester. Monday. Four."
      output: {party_size: 4, day: Monday, cuisine: Moroccan, city: Leicester}
    - input: "I've a £25 gift card for Penny Black, using it Sunday at 3 with my girlfriend"
      output: {party_size: 2, day: Sunday, time: "3", restaurant: Penny Black}
    - input: "Re: leaving do > book for 16 on Fri, 5ish, under Northgate Dental"
      output: {name: Northgate Dental, party_size: 16, day: Fri, time: "5ish"}
    - input: "Could I get a table tomorrow evening?"
      output: {day: tomorrow, time: evening}
    - input: "Reservation for Haddad, party of 3"
      output: {name: Haddad, party_size: 3}
    - input: fancy some greek food in london this weekend
      output: {day: this weekend, cuisine: greek, city: london}
    - input: "Courtyard at The Abbey Arms for five, 2pm on the 27th"
      output: {party_size: 5, day: "the 27th", time: "2pm", restaurant: The Abbey Arms, seating: Courtyard}
    - input: "need a table asap, 2 of us, we're in Belfast"
      output: {party_size: 2, time: asap, city: Belfast}
    - input: "Can we do Italian on Wednesday? There's seven of us"
      output: {party_size: 7, day: Wednesday, cuisine: Italian}
    - input: "table 4 2 @ 8 2nite pls"
      output: {party_size: 2, day: "2nite", time: "8"}
    - input: "Our office in Hamburg needs a lunch for 25 on Jan 19"
      output: {party_size: 25, day: "Jan 19", time: lunch, city: Hamburg}
    - input: "Book Ocean Basket Weaver or whatever it's called... The Basket Weaver. 3 people."
      output: {party_size: 3, restaurant: The Basket Weaver}
    - input: "Anniversary dinner for two at Le Petit Pont, 6 Feb, 8 o'clock. Surname Whitlock."
      output: {name: Whitlock, party_size: 2, day: "6 Feb", time: "8 o'clock", restaurant: Le Petit Pont}
