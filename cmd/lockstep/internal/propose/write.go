package propose

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/transform/format/registry"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// DatabaseVariable holds the database's URL.
	DatabaseVariable = "DATABASE_URL"
	registryVariable = "REGISTRY_PASSWORD"
)

// SQL returns the statement that creates the table. It fails if there is one
// already, whose columns would be others.
func (p *Proposal) SQL() string {
	return strings.Replace(catalog.CreateSQL(p.Name, p.Columns, p.Primary), "IF NOT EXISTS ", "", 1) + ";\n"
}

// YAML returns the configuration file, and the variables that stand in it for secrets.
func (p *Proposal) YAML() (text string, variables []string) {
	var out strings.Builder
	line := func(text string, args ...any) { fmt.Fprintf(&out, text+"\n", args...) }
	variable := func(name string) string {
		variables = append(variables, name)
		return "${" + name + "}"
	}
	line("group: %s # The offsets are kept under this name.", scalar(p.Group))
	line("kafka:\n  brokers: [%s]", strings.Join(list.Map(p.Brokers, scalar), ", "))
	if p.TopicPattern != "" {
		line("  topic_pattern: %s", scalar(p.TopicPattern))
	} else {
		line("  topics: [%s]", scalar(p.Topic))
	}
	if p.transactionTopic != "" {
		line("  transaction_topic: %s # Readers see the source's transactions whole.", scalar(p.transactionTopic))
	}
	if p.Auth != "" {
		line("  auth: %s", p.Auth)
	}
	if len(p.Properties) > 0 {
		line("  properties:")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Properties)) {
		value := scalar(p.Properties[name])
		if secretProperty.MatchString(name) {
			value = variable("KAFKA_" + strings.ToUpper(notInName.ReplaceAllString(name, "_")))
		}
		line("    %s: %s", scalar(name), value)
	}
	line("postgres:\n  url: %s", variable(DatabaseVariable))

	line("format:\n  value: %s", p.Format.Value)
	if p.Format.Key != "" {
		line("  key: %s", p.Format.Key)
	}
	if p.Format.Envelope != "" {
		line("  envelope: %s", p.Format.Envelope)
	}
	if r := p.Format.Registry; r.URL != "" {
		line("  registry:\n    url: %s", scalar(r.URL))
		if r.Username != "" {
			line("    username: %s\n    password: %s", scalar(r.Username), variable(registryVariable))
		}
	}

	p.writeEntry(line)
	return out.String(), variables
}

func (p *Proposal) writeEntry(line func(text string, args ...any)) {
	e := &p.entry
	if e.NameFrom != "" {
		line("tables:\n  - name_from: %s # The source's schema and table.", scalar(e.NameFrom))
		line("    allow: %s\n    create: %t\n    on_truncate: %s", scalar(e.Allow), e.Create, e.OnTruncate)
		return
	}
	line("tables:\n  - name: %s", scalar(p.Name.String()))
	mode := table.Insert
	if len(p.Primary) > 0 {
		mode = table.Upsert
	}
	for _, pair := range [][2]string{
		{"mode", string(mode)}, {"where", e.Where}, {"each", e.Each}, {"from", e.From}, {"fields", string(e.Fields)},
		{"delete_when", e.DeleteWhen}, {"on_delete", string(e.OnDelete.Action)},
	} {
		if pair[1] != "" {
			line("    %s: %s", pair[0], scalar(pair[1]))
		}
	}
	if len(e.Exclude) > 0 {
		line("    exclude: [%s]", strings.Join(e.Exclude, ", "))
	}
	if len(e.Columns) > 0 {
		line("    columns: %s", byColumn(e.Columns))
	}
	if len(e.Types) > 0 {
		line("    types: %s", byColumn(e.Types))
	}
	if e.Fields == table.NoFields {
		return
	}
	line("    unknown_fields: add_column # A new field gets a column. Without this line, its record is rejected.")
	if column, err := mapping.ColumnName(strings.Join(p.nested, "_")); err == nil && len(e.Columns) == 0 {
		line("    # Nested objects go whole into jsonb. To fill a column of your own from inside one:")
		line("    # columns: {%s: %s.%s}", column, p.row(), strings.Join(p.nested, "."))
	}
}

func byColumn[T ~string](settings map[string]T) string {
	var pairs []string
	for _, column := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, scalar(sqlname.Spell(column))+": "+scalar(string(settings[column])))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

var (
	secretProperty = regexp.MustCompile(`password|passphrase|secret|token$|credentials|\.key\.pem$|^ssl_key$|\.(jaas|oauthbearer)\.config$`)
	plainScalar    = regexp.MustCompile(`^\w([\w./:-]*\w)?$`)
)

// scalar writes text so that it loads as it is. Go's escapes are YAML's too.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	text = strings.ReplaceAll(text, "${", "$${")
	if strings.ContainsAny(text, `"\`) && strconv.CanBackquote(text) && !strings.Contains(text, "'") {
		return "'" + text + "'"
	}
	return strconv.Quote(text)
}

// registryConfig takes the credentials out of a registry's URLs. One that cannot
// be parsed is left out, since it may hold a password; the rest is then refused.
func registryConfig(urls string) (config registry.Config) {
	addresses := strings.Split(urls, ",")
	for i, address := range addresses {
		parsed, err := url.Parse(strings.TrimSpace(address))
		if err != nil {
			addresses[i] = "?"
			continue
		}
		if parsed.User != nil {
			config.Username = parsed.User.Username()
			config.Password, _ = parsed.User.Password()
		}
		parsed.User = nil
		addresses[i] = parsed.String()
	}
	config.URL = strings.Join(addresses, ",")
	return config
}
