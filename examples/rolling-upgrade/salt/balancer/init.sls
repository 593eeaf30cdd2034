balancer packages:
  pkg.installed:
    - pkgs:
      - haproxy
      - socat

/etc/haproxy/haproxy.cfg:
  file.managed:
    - source: salt://balancer/haproxy.cfg.j2
    - template: jinja
    - require:
      - pkg: balancer packages

/usr/local/sbin/member:
  file.managed:
    - source: salt://balancer/member.sh
    - mode: '0755'

haproxy:
  service.running:
    - enable: True
    - reload: True
    - watch:
      - file: /etc/haproxy/haproxy.cfg
