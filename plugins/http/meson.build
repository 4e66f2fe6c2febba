connector_parts += {
  'http': {
    'sources': files(
      'admission.c',
      'brief.c',
      'certificate.c',
      'config.c',
      'connection.c',
      'connection_table.c',
      'exchange.c',
      'finding.c',
      'http.c',
      'request.c',
      'response.c',
      'server.c',
      'token.c',
      'vpn.c',
    ),
    'dependencies': net,
  },
}
