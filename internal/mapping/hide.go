package mapping

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// A token is a string that stands for a secret: the mark, a number and a bracket.
// Equal secrets of one record have the same. withheld stands for what has no number.
const (
	mark     = "[redacted by Lockstep"
	withheld = mark + "]"
)

var tokenPattern = regexp.MustCompile(regexp.QuoteMeta(mark) + ` \d+\]`)

const (
	// shortestQuote is the length below which a text is in another by chance.
	shortestQuote = 4
	// mostSought is how many secrets are sought inside a text. More, as under a long each, must equal it.
	mostSought = 256
)

// A hider puts tokens in the place of one record's secrets.
type hider struct {
	// tokens has the token of each hidden value, by its JSON.
	tokens map[string]string
	// wholes has the text of each secret, and leaves that of each string and number in one, in lower case.
	wholes, leaves map[string]bool
}

func newHider() hider {
	return hider{tokens: map[string]string{}, wholes: map[string]bool{}, leaves: map[string]bool{}}
}

// detached returns a copy of v that may be changed. It lacks the JSON source, which would keep the secrets.
func detached(v record.Value) record.Value {
	if v.Kind == record.Object || v.Kind == record.Array {
		v.Text, v.Items = "", slices.Clone(v.Items)
		for i := range v.Items {
			v.Items[i] = detached(v.Items[i])
		}
	}
	return v
}

func isToken(v record.Value) bool { return v.Kind == record.String && strings.HasPrefix(v.Text, mark) }

func hasToken(v record.Value) bool { return isToken(v) || slices.ContainsFunc(v.Items, hasToken) }

// hideIn hides a secret in its root. Where that is all of an object, the names of the fields stay.
func (h *hider) hideIn(root *record.Value, s secret) {
	if len(s.fields) > 0 || root.Kind != record.Object {
		h.hide(root, s, true)
		return
	}
	for i := range root.Items {
		h.hide(&root.Items[i], s, true)
	}
}

// hide follows the secret's fields from v. A bad record may have any shape, so
// where one is missing they are sought further down, which is not expected.
func (h *hider) hide(v *record.Value, s secret, expected bool) {
	switch {
	case v.Kind == record.Absent, v.Kind == record.Null, v.Kind == record.Unavailable, logical.IsUnavailable(v), isToken(*v):
	case v.Kind == record.String && v.Text == "", v.Name == "__deleted", v.Name == "__op":
		// These say what a change means, and nothing of anyone.
	case len(s.fields) == 0:
		h.replace(v, s.carrier)
	case v.Kind == record.Array:
		for i := range v.Items {
			h.hide(&v.Items[i], s, expected)
		}
	case v.Kind == record.Object:
		h.hideMembers(v, s, expected)
	case v.Kind == record.JSON:
		h.hideInDocument(v, s, expected)
	case expected, holdsJSON(v, "{") && mentions(v.Text, s.fields[0]), holdsJSON(v, "[") && mentions(v.Text, s.fields[0]):
		h.replace(v, true)
	}
}

func (h *hider) hideMembers(object *record.Value, s secret, expected bool) {
	isNext := func(member record.Value) bool { return sqlname.FoldsAlike(member.Name, s.fields[0]) }
	found, rest := slices.ContainsFunc(object.Items, isNext), s
	rest.fields = s.fields[1:]
	for i, member := range object.Items {
		if !found {
			h.hide(&object.Items[i], s, false)
		} else if isNext(member) {
			h.hide(&object.Items[i], rest, expected)
		}
	}
}

func (h *hider) hideInDocument(document *record.Value, s secret, expected bool) {
	parsed, err := json.Parse(document.Text)
	if err != nil {
		h.replace(document, true)
		return
	}
	parsed = detached(parsed).Named(document.Name)
	h.hide(&parsed, s, expected)
	if hasToken(parsed) {
		*document = parsed
	}
}

func mentions(text, field string) bool {
	return strings.Contains(sqlname.Fold(text), sqlname.Fold(field))
}

func (h *hider) replace(v *record.Value, carrier bool) {
	text := string(valuetext.AppendJSON(nil, *v))
	if h.tokens[text] == "" {
		h.tokens[text] = fmt.Sprintf("%s %d]", mark, len(h.tokens)+1)
	}
	if !carrier && v.Kind != record.Bool {
		h.wholes[lowerText(*v)] = true
		h.noteLeaves(*v)
	}
	*v = record.StringValue(h.tokens[text]).Named(v.Name)
}

func (h *hider) noteLeaves(v record.Value) {
	for _, item := range v.Items {
		h.noteLeaves(item)
	}
	if text := lowerText(v); v.Items == nil && v.Kind != record.Bool && len(text) >= shortestQuote {
		h.leaves[text] = true
	}
}

func lowerText(v record.Value) string { return strings.ToLower(string(valuetext.AppendText(nil, v))) }

// quotes reports whether v, or any part of it, holds one of texts.
func quotes(v record.Value, texts map[string]bool) bool {
	if isToken(v) {
		return false
	}
	text := lowerText(v)
	if texts[text] {
		return true
	}
	if v.Kind == record.Object || v.Kind == record.Array {
		return slices.ContainsFunc(v.Items, func(item record.Value) bool { return quotes(item, texts) })
	}
	if len(texts) > mostSought {
		return false
	}
	for secret := range texts {
		if len(secret) >= shortestQuote && strings.Contains(text, secret) {
			return true
		}
	}
	return false
}
