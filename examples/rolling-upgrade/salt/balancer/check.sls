# Asks a member from the balancer, since that is the way which requests take.
the member serves the new version:
  http.wait_for_successful_query:
    - name: http://{{ pillar.check.address }}/
    - status: 200
    - match: version {{ pillar.check.version }} on
    - wait_for: {{ pillar.site.get('patience', 60) }}
    - request_interval: 1
