# Upgrades one member at a time. Each step requires the one before it, so a member
# that fails stays out of the balancer, and the others keep the version that they have.
#
#   pinch run state.orchestrate upgrade 'pillar={version: 2}'

balancer:
  salt.state:
    - tgt: lb
    - sls: balancer

{% for id, address in pillar.site.members.items() %}
drain {{ id }}:
  salt.function:
    - name: cmd.run
    - tgt: lb
    - arg:
      - /usr/local/sbin/member drain {{ id }}
    - require:
      - salt: {{ 'balancer' if loop.first else 'put back ' ~ loop.previtem[0] }}

upgrade {{ id }}:
  salt.state:
    - tgt: {{ id }}
    - sls: app
    - pillar:
        version: {{ pillar.version | json }}
    - require:
      - salt: drain {{ id }}

check {{ id }}:
  salt.state:
    - tgt: lb
    - sls: balancer.check
    - pillar:
        check:
          address: {{ address }}
          version: {{ pillar.version | json }}
    - require:
      - salt: upgrade {{ id }}

put back {{ id }}:
  salt.function:
    - name: cmd.run
    - tgt: lb
    - arg:
      - /usr/local/sbin/member ready {{ id }}
    - require:
      - salt: check {{ id }}
{% endfor %}
