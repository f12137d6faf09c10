# Will this flight arrive 15 or more minutes late? It is asked at the scheduled departure.
# examples/README.md says where the table comes from; docs/ describes every key.
files:
  table: flights.parquet

target:
  column: late
  task: binary
  labels: ["no", "yes"]
  positive: "yes"

time: departure

columns:
  # The timetable
  departure: {type: time, zone: America/New_York, available: true, required: true}
  carrier: {type: category, available: true, segment: true}
  flight: {type: category, available: true}
  tailnum: {type: category, available: true}
  origin: {type: category, available: true, segment: true, allowed: [EWR, JFK, LGA]}
  dest: {type: category, available: true}
  distance: {type: number, available: true, min: 0}
  sched_arr_time: {type: number, available: true, min: 0, max: 2400}

  # The weather at the origin, in the hour before
  temp: {type: number, available: true}
  dewp: {type: number, available: true}
  humid: {type: number, available: true, min: 0, max: 100}
  wind_dir: {type: number, available: true, min: 0, max: 360}
  wind_speed: {type: number, available: true, min: 0}
  wind_gust: {type: number, available: true, min: 0}
  precip: {type: number, available: true, min: 0}
  pressure: {type: number, available: true}
  visib: {type: number, available: true, min: 0}

  # Known only after the fact, so no model sees them
  dep_time: {type: number, available: false}
  dep_delay: {type: number, available: false}
  arr_time: {type: number, available: false}
  arr_delay: {type: number, available: false}
  air_time: {type: number, available: false}

  late: {type: category, role: target}
