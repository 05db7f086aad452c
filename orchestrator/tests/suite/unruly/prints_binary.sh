printf '\0\xff\xfe\x1b[2J<script>|\n'
