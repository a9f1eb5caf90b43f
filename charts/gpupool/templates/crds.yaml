{{- /* Rendered as templates, because Helm never upgrades a chart's crds/ folder. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
