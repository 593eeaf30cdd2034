# The app stands for yours: it serves one page, which names its version.
{% set address, port = pillar.site.members[grains.id].rsplit(':', 1) %}

python3:
  pkg.installed

/srv/app/index.html:
  file.managed:
    - contents: version {{ pillar.version }} on {{ grains.id }}
    - makedirs: True

/etc/systemd/system/app.service:
  file.managed:
    - contents: |
        [Service]
        ExecStart=/usr/bin/python3 -m http.server --directory /srv/app --bind {{ address }} {{ port }}
        User=nobody

        [Install]
        WantedBy=multi-user.target

reboot into the new version:
  system.rebooted:
    - timeout: 300
    - onchanges:
      - file: /srv/app/index.html
      - file: /etc/systemd/system/app.service

app:
  service.running:
    - enable: True
    - require:
      - pkg: python3
      - system: reboot into the new version
