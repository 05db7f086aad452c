<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="trueup doctor" tests="{{ cases|length }}" failures="{{ failures }}" errors="0">
{% for case in cases %}
    <testcase classname="trueup.doctor" name="{{ case.name }}">
{% if case.failed %}
      <failure message="{{ case.message }}">{{ case.text }}</failure>
{% elif case.text %}
      <system-out>{{ case.text }}</system-out>
{% endif %}
    </testcase>
{% endfor %}
  </testsuite>
</testsuites>
