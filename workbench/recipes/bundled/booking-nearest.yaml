# The requests and their labels come from the SNIPS benchmark. See sample_responses/README.md.
# After a change to the prompt, schema or settings, run sample_responses/booking/record.py again.
format: 2
name: booking-nearest
description: The booking recipe, showing each input the 8 most similar of 150 examples.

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
  nearest_examples: 8
  examples:
    - input: Book a reservation for seven people at a bakery in Osage City
      output: {city: Osage City, party_size_number: seven, restaurant_type: bakery}
    - input: Book spot for three at Maid-Rite Sandwich Shop in Antigua and Barbuda
      output: {country: Antigua and Barbuda, party_size_number: three, restaurant_name: Maid-Rite Sandwich Shop}
    - input: I need a table for breakfast in MI at the pizzeria
      output: {restaurant_type: pizzeria, state: MI, time_range: breakfast}
    - input: Book a restaurant reservation for me and my child for 2 Pm in Faysville
      output: {city: Faysville, party_size_description: me and my child, time_range: "2 Pm"}
    - input: I want to book a highly rated churrascaria ten months from now.
      output: {restaurant_type: churrascaria, sort: highly rated, time_range: ten months from now}
    - input: i need a table for 7 in Kashegelok VT
      output: {city: Kashegelok, party_size_number: "7", state: VT}
    - input: book spot for eight at a bar that serves pastelaria
      output: {cuisine: pastelaria, party_size_number: eight, restaurant_type: bar}
    - input: I need a table for clare and yvonne ramirez at Baker's Keyboard Lounge
      output: {party_size_description: clare and yvonne ramirez, restaurant_name: Baker's Keyboard Lounge}
    - input: "I want to book Cheese Board Collective in Poland for april the first, 2030."
      output: {country: Poland, restaurant_name: Cheese Board Collective, time_range: "april the first, 2030"}
    - input: Book a reservation for a pub serving burritos
      output: {restaurant_type: pub, served_dish: burritos}
    - input: Book a reservation for eight people in North Dakota
      output: {party_size_number: eight, state: North Dakota}
    - input: Book me a reservation for eight for the top-rated bakery eleven hours from now in Mango
      output: {city: Mango, party_size_number: eight, restaurant_type: bakery, sort: top-rated, time_range: eleven hours from now}
    - input: Book a reservation for a restaurant in Palau in six years
      output: {restaurant_type: restaurant, state: Palau, time_range: in six years}
    - input: Need a table for a party of six at the RingSide Steakhouse in the state of Nevada
      output: {party_size_number: six, restaurant_name: RingSide Steakhouse, state: Nevada}
    - input: Book spot for 7 at NH Theressa
      output: {city: Theressa, party_size_number: "7", state: NH}
    - input: book a restaurant in Georgia
      output: {country: Georgia, restaurant_type: restaurant}
    - input: I need a table in Elba for ten that has a bar
      output: {city: Elba, party_size_number: ten, restaurant_type: bar}
    - input: need a table at a close-by restaurant right now in Marco
      output: {city: Marco, restaurant_type: restaurant, spatial_relation: close-by, time_range: now}
    - input: "I want to book a restaurant in a distant ID spa for lidia, latasha and diann."
      output: {facility: spa, party_size_description: "lidia, latasha and diann", restaurant_type: restaurant, spatial_relation: distant, state: ID}
    - input: book a table in FL for ten people
      output: {party_size_number: ten, state: FL}
    - input: I want to book a restaurant in Ayer for 2 people.
      output: {city: Ayer, party_size_number: "2", restaurant_type: restaurant}
    - input: book spot at a highly rated restaurant in Tajikistan
      output: {country: Tajikistan, restaurant_type: restaurant, sort: highly rated}
    - input: Book a spot for now in NY for 10
      output: {party_size_number: "10", state: NY, time_range: now}
    - input: "Book a reservation for The Training Table on Mar. thirteenth, 2026"
      output: {restaurant_name: The Training Table, time_range: "Mar. thirteenth, 2026"}
    - input: "book a table for me, heidi and cara in Saudi Arabia"
      output: {country: Saudi Arabia, party_size_description: "me, heidi and cara"}
    - input: Book a reservation for eight at a cafeteria saturday
      output: {party_size_number: eight, restaurant_type: cafeteria, time_range: saturday}
    - input: Book reservation in Gasconade at the best restaurant in DC
      output: {city: Gasconade, restaurant_type: restaurant, sort: best, state: DC}
    - input: Book spot at Fried chicken restaurant in Mauritania
      output: {country: Mauritania, restaurant_name: Fried chicken restaurant}
    - input: I need a table at spa joint
      output: {facility: spa, restaurant_type: joint}
    - input: book a restaurant in NE for ascension day in Cle Elum that serves seafood for me and my nieces
      output: {city: Cle Elum, party_size_description: me and my nieces, restaurant_type: restaurant, served_dish: seafood, state: NE, time_range: ascension day}
    - input: "book spot for John Pearson Soda Works in Cambodia on Mar. 21st, 2023"
      output: {country: Cambodia, restaurant_name: John Pearson Soda Works, time_range: "Mar. 21st, 2023"}
    - input: I want to make a reservation for one at a sushi restaurant in Brucetown
      output: {city: Brucetown, party_size_number: one, restaurant_type: restaurant, served_dish: sushi}
    - input: I want to book The Hat for my grandfather and I in Arkansas.
      output: {party_size_description: my grandfather and I, restaurant_name: The Hat, state: Arkansas}
    - input: party of six this week in Oman
      output: {country: Oman, party_size_number: six, time_range: this week}
    - input: I need a table in Anderson Arkansas
      output: {city: Anderson, state: Arkansas}
    - input: "Book spot for eight at bar that serves potée"
      output: {party_size_number: eight, restaurant_type: bar, served_dish: "potée"}
    - input: need to book a table in Ludden
      output: {city: Ludden}
    - input: "book a table at The Crab Cooker for now for angelina, melva cooper and gwen"
      output: {party_size_description: "angelina, melva cooper and gwen", restaurant_name: The Crab Cooker, time_range: now}
    - input: book a table for 10 in CHAR No.4 in Colombia
      output: {country: Colombia, party_size_number: "10", restaurant_name: CHAR No.4}
    - input: book spot for melisa castillo and vicky allen in Sadorus MT
      output: {city: Sadorus, party_size_description: melisa castillo and vicky allen, state: MT}
    - input: Book a reservation for 8 people at an irish bar
      output: {cuisine: irish, party_size_number: "8", restaurant_type: bar}
    - input: Book me a reservation for a party of 3 at a restaurant in KY
      output: {party_size_number: "3", restaurant_type: restaurant, state: KY}
    - input: book spot in North Catasauqua SD in sixteen minutes
      output: {city: North Catasauqua, state: SD, time_range: in sixteen minutes}
    - input: I want to book a highly rated fast food restaurant for eight people.
      output: {party_size_number: eight, restaurant_type: fast food restaurant, sort: highly rated}
    - input: I need to find a table for 4 at a brasserie that has fondue
      output: {party_size_number: "4", restaurant_type: brasserie, served_dish: fondue}
    - input: "Book a reservation for eight people at a top-rated restaurant in Busby, GU on may second, 2024"
      output: {city: Busby, party_size_number: eight, restaurant_type: restaurant, sort: top-rated, state: GU, time_range: "may second, 2024"}
    - input: I want to book Moishes Steakhouse in Lucky.
      output: {city: Lucky, restaurant_name: Moishes Steakhouse}
    - input: book restaurant at ten that has internet
      output: {facility: internet, party_size_number: ten, restaurant_type: restaurant}
    - input: Book a reservation for seven people at a highly rated restaurant this month in Hawaii
      output: {party_size_number: seven, restaurant_type: restaurant, sort: highly rated, state: Hawaii, time_range: this month}
    - input: "I want to book a restaurant for me, carissa and lynn ramirez in Colorado."
      output: {party_size_description: "me, carissa and lynn ramirez", restaurant_type: restaurant, state: Colorado}
    - input: Book me a lunch at Boreas for a party of 8
      output: {party_size_number: "8", restaurant_name: Boreas, time_range: lunch}
    - input: Lets eat in Little Eagle on May nineteenth for 7 people
      output: {city: Little Eagle, party_size_number: "7", time_range: May nineteenth}
    - input: "I want to book a restaurant in New Mexico for kenya, lilia and ingrid."
      output: {party_size_description: "kenya, lilia and ingrid", restaurant_type: restaurant, state: New Mexico}
    - input: I want to book Baker's Keyboard Lounge for clare and yvonne ramirez.
      output: {party_size_description: clare and yvonne ramirez, restaurant_name: Baker's Keyboard Lounge}
    - input: I want to book a bar in Bonaparte Palau.
      output: {city: Bonaparte, restaurant_type: bar, state: Palau}
    - input: need a table eighteen seconds from now at a restaurant serving muffuletta
      output: {restaurant_type: restaurant, served_dish: muffuletta, time_range: eighteen seconds from now}
    - input: I want to book a highly rated oyster bar for this week close by in FL.
      output: {restaurant_type: oyster bar, sort: highly rated, spatial_relation: close, state: FL, time_range: this week}
    - input: book spot for seven that is distant from your gf's current location at a bar that serves middle eastern for Midnight
      output: {cuisine: middle eastern, party_size_number: seven, poi: your gf's current location, restaurant_type: bar, spatial_relation: distant, time_range: Midnight}
    - input: "Book a reservation for leticia, melva and twila edwards at Glassy Junction for five p.m within the same area of our secondary residence"
      output: {party_size_description: "leticia, melva and twila edwards", poi: our secondary residence, restaurant_name: Glassy Junction, spatial_relation: within the same area, time_range: five p.m}
    - input: Book me a reservation for a party of 5 for the best coffeehouse nearby Borough londonien de Wandsworth on Lee Jackson Day
      output: {party_size_number: "5", poi: Borough londonien de Wandsworth, restaurant_type: coffeehouse, sort: best, spatial_relation: nearby, time_range: Lee Jackson Day}
    - input: Book me a reservation for a puglia restaurant at three
      output: {cuisine: puglia, party_size_number: three, restaurant_type: restaurant}
    - input: "i want a table in one week at Glen Arm for esmeralda, andrea and I"
      output: {city: Glen Arm, party_size_description: "esmeralda, andrea and I", time_range: in one week}
    - input: "i want a table at an outdoor restaurant for me, helene and alana"
      output: {facility: outdoor, party_size_description: "me, helene and alana", restaurant_type: restaurant}
    - input: "Book a reservation for a delicatessen restaurant that serves farçous in OK"
      output: {restaurant_type: delicatessen, served_dish: "farçous", state: OK}
    - input: "I want to book a restaurantin Perrytown Missouri for candice, jeannie and nichole."
      output: {city: Perrytown, party_size_description: "candice, jeannie and nichole", state: Missouri}
    - input: Book me a reservation for 2 at Fraser Mansion in Serbia
      output: {country: Serbia, party_size_number: "2", restaurant_name: Fraser Mansion}
    - input: need a table somewhere in McLaurin Connecticut
      output: {city: McLaurin, state: Connecticut}
    - input: I want to book an osteria in Morningside AL.
      output: {city: Morningside, restaurant_type: osteria, state: AL}
    - input: Book me a reservation for a party of three next year
      output: {party_size_number: three, time_range: next year}
    - input: Book a reservation for a restaurant now
      output: {restaurant_type: restaurant, time_range: now}
    - input: book spot at top-rated restaurant
      output: {restaurant_type: restaurant, sort: top-rated}
    - input: Book a reservation for my great grandfather and I at a macaroni pub in CT
      output: {party_size_description: my great grandfather and I, restaurant_type: pub, served_dish: macaroni, state: CT}
    - input: Book a reservation for The Windmill in Northern Mariana Islands
      output: {country: Northern Mariana Islands, restaurant_name: The Windmill}
    - input: I want to book a latin restaurant for five people.
      output: {cuisine: latin, party_size_number: five, restaurant_type: restaurant}
    - input: I want to book a pub now.
      output: {restaurant_type: pub, time_range: now}
    - input: I want to book a restaurant in Reily VT.
      output: {city: Reily, restaurant_type: restaurant, state: VT}
    - input: book spot for 7 at a steakhouse in Bulgaria
      output: {country: Bulgaria, party_size_number: "7", restaurant_type: steakhouse}
    - input: I want to book a restaurant in NM for two people.
      output: {party_size_number: two, restaurant_type: restaurant, state: NM}
    - input: table for 1 please
      output: {party_size_number: "1"}
    - input: Book a reservation for a party of 6 at The Waterside Inn
      output: {party_size_number: "6", restaurant_name: The Waterside Inn}
    - input: book a party of nine for an indoor cafe
      output: {facility: indoor, party_size_number: nine, restaurant_type: cafe}
    - input: Book a reservation at a restaurant nearby their airbnb
      output: {poi: their airbnb, restaurant_type: restaurant, spatial_relation: nearby}
    - input: Book a reservation for one at Bouchon in Oregon on 6/13/2039
      output: {party_size_number: one, restaurant_name: Bouchon, state: Oregon, time_range: "6/13/2039"}
    - input: Book a restaurant reservation for nine in VA on August 21
      output: {party_size_number: nine, restaurant_type: restaurant, state: VA, time_range: August 21}
    - input: table for 7 at Blueberry Hill
      output: {party_size_number: "7", restaurant_name: Blueberry Hill}
    - input: I want to book a restaurant for five people.
      output: {party_size_number: five, restaurant_type: restaurant}
    - input: I want to book a bistro that serves pasta salad in Brazil.
      output: {country: Brazil, restaurant_type: bistro, served_dish: pasta salad}
    - input: book a party of six at Atascadero
      output: {city: Atascadero, party_size_number: six}
    - input: book a restaurant for seven in Sudan
      output: {country: Sudan, party_size_number: seven, restaurant_type: restaurant}
    - input: I want to book a restaurant in Federated States Of Micronesia 1 hour from now.
      output: {restaurant_type: restaurant, state: Federated States Of Micronesia, time_range: "1 hour from now"}
    - input: Book me a restaurant reservation for a party of 8 ten hours from now
      output: {party_size_number: "8", restaurant_type: restaurant, time_range: ten hours from now}
    - input: "I want to book Ribera Steakhouse in Sint Maarten for tamra, desiree and lesley."
      output: {country: Sint Maarten, party_size_description: "tamra, desiree and lesley", restaurant_name: Ribera Steakhouse}
    - input: "book a table for me and bettye at Washington, D.C. Jewish Community Center in Montana"
      output: {party_size_description: me and bettye, restaurant_name: "Washington, D.C. Jewish Community Center", state: Montana}
    - input: Book a reservation for 3 at Union Square Cafe
      output: {party_size_number: "3", restaurant_name: Union Square Cafe}
    - input: I want to book a restaurant close by my girlfriend's work location on 11/22/2038.
      output: {poi: my girlfriend's work location, restaurant_type: restaurant, spatial_relation: close, time_range: "11/22/2038"}
    - input: need a table for 2 in Kuwait
      output: {country: Kuwait, party_size_number: "2"}
    - input: I want to book a restaurant in 1 day for me and my boyfriend.
      output: {party_size_description: me and my boyfriend, restaurant_type: restaurant, time_range: in 1 day}
    - input: Want to book a table at a restaurant in Samoa
      output: {country: Samoa, restaurant_type: restaurant}
    - input: I want to book a restaurant in Cooperdale for five people.
      output: {city: Cooperdale, party_size_number: five, restaurant_type: restaurant}
    - input: Book spot in twelve hours nineteen minutes and seven seconds from now at a cafe that serves molise
      output: {cuisine: molise, restaurant_type: cafe, time_range: twelve hours nineteen minutes and seven seconds from now}
    - input: Book me a reservation for Ad Hoc in Brazil for a party of 7
      output: {country: Brazil, party_size_number: "7", restaurant_name: Ad Hoc}
    - input: Book me a reservation for a rajasthani restaurant in Micronesia
      output: {country: Micronesia, cuisine: rajasthani, restaurant_type: restaurant}
    - input: I want to book a restaurant in Glenarden South Dakota for two people.
      output: {city: Glenarden, party_size_number: two, restaurant_type: restaurant, state: South Dakota}
    - input: Book a reservation for a highly rated cafeteria on october the 11th
      output: {restaurant_type: cafeteria, sort: highly rated, time_range: october the 11th}
    - input: book a table in Grove Place for two
      output: {city: Grove Place, party_size_number: two}
    - input: book a table for now for 4 for an oyster bar
      output: {party_size_number: "4", restaurant_type: oyster bar, time_range: now}
    - input: Book me a reservation for six in Mar. at a coffeehouse neighboring Scott Depot
      output: {city: Scott Depot, party_size_number: six, restaurant_type: coffeehouse, spatial_relation: neighboring, time_range: Mar}
    - input: book a table at Big City Burrito in Tower City
      output: {city: Tower City, restaurant_name: Big City Burrito}
    - input: Book a table at Georgetown Cupcake in GA for two people
      output: {party_size_number: two, restaurant_name: Georgetown Cupcake, state: GA}
    - input: I want to book a restaurant not far from our college.
      output: {poi: our college, restaurant_type: restaurant, spatial_relation: not far}
    - input: I want to book a restaurant far from Rollins for four people in eighteen seconds .
      output: {city: Rollins, party_size_number: four, restaurant_type: restaurant, spatial_relation: far, time_range: in eighteen seconds}
    - input: Book me a reservation for six for Crown Burgers in Lebanon
      output: {country: Lebanon, party_size_number: six, restaurant_name: Crown Burgers}
    - input: book spot at Candle Cafe
      output: {restaurant_name: Candle Cafe}
    - input: book a table for lillian and edna at The Berghoff
      output: {party_size_description: lillian and edna, restaurant_name: The Berghoff}
    - input: book spot at highly rated pub on tisha b'av
      output: {restaurant_type: pub, sort: highly rated, time_range: tisha b'av}
    - input: Need a reservation close-by East Hanover.
      output: {city: East Hanover, spatial_relation: close-by}
    - input: Get a chimichanga meal at a bakery
      output: {restaurant_type: bakery, served_dish: chimichanga, time_range: meal}
    - input: I want to book a restaurant within the same area of Horse Pasture.
      output: {city: Horse Pasture, restaurant_type: restaurant, spatial_relation: within the same area}
    - input: "Book me a reservation for a top-rated pub in Ladue, Colorado"
      output: {city: Ladue, restaurant_type: pub, sort: top-rated, state: Colorado}
    - input: Book a reservation for a pub serving croquembouche
      output: {restaurant_type: pub, served_dish: croquembouche}
    - input: I would like to book reservations for the Venetian Theatre in Hepler for a party of 6.
      output: {city: Hepler, party_size_number: "6", restaurant_name: Venetian Theatre}
    - input: "Book me a table at a restaurant in Ellisport, MH."
      output: {city: Ellisport, restaurant_type: restaurant, state: MH}
    - input: I want to book a indonesian brasserie far from Savoonga on february eleventh.
      output: {city: Savoonga, cuisine: indonesian, restaurant_type: brasserie, spatial_relation: far, time_range: february eleventh}
    - input: Book a reservation for 10 people for highly rated fast food nearby Bristol Bay Borough
      output: {party_size_number: "10", poi: Bristol Bay Borough, restaurant_type: fast food, sort: highly rated, spatial_relation: nearby}
    - input: I want to book a restaurant in Gray Horse.
      output: {city: Gray Horse, restaurant_type: restaurant}
    - input: I want to book a highly rated restaurant in Lake Junaluska.
      output: {city: Lake Junaluska, restaurant_type: restaurant, sort: highly rated}
    - input: book a restautant in North Dakota at a bistro that is indoor
      output: {facility: indoor, restaurant_type: bistro, state: North Dakota}
    - input: I want to book a russian bar for seven people in MN 21 hours from now.
      output: {cuisine: russian, party_size_number: seven, restaurant_type: bar, state: MN, time_range: "21 hours from now"}
    - input: I want to book Jacob Wirth Restaurant in West Virginia for me and my baby.
      output: {party_size_description: me and my baby, restaurant_name: Jacob Wirth Restaurant, state: West Virginia}
    - input: book a turkish restaurant in DE
      output: {cuisine: turkish, restaurant_type: restaurant, state: DE}
    - input: I want to book a restaurant distant from lynette's position for julia and rosanna.
      output: {party_size_description: julia and rosanna, poi: lynette's position, restaurant_type: restaurant, spatial_relation: distant}
    - input: "book spot for dolores, leona clark and I at The Green Shack in Indonesia"
      output: {country: Indonesia, party_size_description: "dolores, leona clark and I", restaurant_name: The Green Shack}
    - input: Need a table for the day after tomorrow in Clarenceville at the Black Rapids Roadhouse
      output: {city: Clarenceville, restaurant_name: Black Rapids Roadhouse, time_range: the day after tomorrow}
    - input: I want to book a restaurant for eight in Harding.
      output: {city: Harding, party_size_number: eight, restaurant_type: restaurant}
    - input: "book a table at a pub on jun. 17, 2023"
      output: {restaurant_type: pub, time_range: "jun. 17, 2023"}
    - input: "Please make a booking at Sonoy in Montague, LA."
      output: {city: Montague, restaurant_name: Sonoy, state: LA}
    - input: book a party of four at a highly rated pub
      output: {party_size_number: four, restaurant_type: pub, sort: highly rated}
    - input: I want to book a highly rated restaurant in VA for one person at zero am.
      output: {party_size_number: one, restaurant_type: restaurant, sort: highly rated, state: VA, time_range: zero am}
    - input: "book a table 1 year from now for corinne, tisha and I at a restaurant in Guernsey that is top-rated"
      output: {country: Guernsey, party_size_description: "corinne, tisha and I", restaurant_type: restaurant, sort: top-rated, time_range: "1 year from now"}
    - input: Book a reservation for arlene stewart and I at The Laundromat Cafe in South Dakota
      output: {party_size_description: arlene stewart and I, restaurant_name: The Laundromat Cafe, state: South Dakota}
    - input: Need a table for breakfast in North Carolina for the Bobcat Bite
      output: {restaurant_name: Bobcat Bite, state: North Carolina, time_range: breakfast}
    - input: I want a table at a highly rated pub sometime this year
      output: {restaurant_type: pub, sort: highly rated, time_range: this year}
    - input: I want to book Dinner by Heston Blumenthal in AL.
      output: {restaurant_name: Dinner by Heston Blumenthal, state: AL}
    - input: I want to book the Pollen Street Social in South Dartmouth for this morning.
      output: {city: South Dartmouth, restaurant_name: Pollen Street Social, time_range: morning}
    - input: I want to book a pub in a spa for five people.
      output: {facility: spa, party_size_number: five, restaurant_type: pub}
    - input: I want to be Main Deli Steak House near Hendley.
      output: {city: Hendley, restaurant_name: Main Deli Steak House, spatial_relation: near}
    - input: Book me a reservation for a burrito restaurant faraway from katy's hostel for a party of 4
      output: {party_size_number: "4", poi: katy's hostel, restaurant_type: restaurant, served_dish: burrito, spatial_relation: faraway}
    - input: I want to book an outdoor restaurant for Sat.
      output: {facility: outdoor, restaurant_type: restaurant, time_range: Sat}
    - input: Book me a reservation for a javanese bar in Texas
      output: {cuisine: javanese, restaurant_type: bar, state: Texas}
    - input: Book a reservation for genevieve and lucia at a food court in argentinian
      output: {cuisine: argentinian, party_size_description: genevieve and lucia, restaurant_type: food court}
