<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="vouchsafe" tests="{{ cases|length }}" failures="{{ failures }}" errors="{{ errors }}">
  <testsuite name="{{ title|flat }}" tests="{{ cases|length }}" failures="{{ failures }}" errors="{{ errors }}" skipped="{{ skipped }}" time="{{ seconds }}">
{% for case in cases %}
    <testcase classname="{{ case.class }}" name="{{ case.name|flat }}" time="{{ case.seconds }}">
  {% if case.element %}
      <{{ case.element }} message="{{ case.message|flat }}">{{ case.body|verbatim }}</{{ case.element }}>
  {% endif %}
    </testcase>
{% endfor %}
  </testsuite>
</testsuites>
