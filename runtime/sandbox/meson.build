runtime_sources += files(
  'homes.c',
  'places.c',
  'space.c',
)
