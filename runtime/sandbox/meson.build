runtime_sources += files(
  'confinement.c',
  'homes.c',
  'places.c',
  'space.c',
)
