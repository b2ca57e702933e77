package expr_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/expr"
)

func TestConcealedFollowsValuesIntoMasksAndHashes(t *testing.T) {
	for source, want := range map[string]string{
		`value.email`: ``,
		`value.id + sha256(lower(value.user.email))`:            `value.user.email`,
		`value["card"].mask(4) + hmac_sha256(key, "k")`:         `value.card key`,
		`sha256(mask(value.a) + headers.token)`:                 `value.a headers.token`,
		`mask(value.cards[-1].number)`:                          `value.cards.number`,
		`mask(value.cards[value.chosen].number)`:                `value.chosen value.cards`,
		`value.names[sha256(value.email)]`:                      `value.email`,
		`mask(from_json(value.body).email)`:                     `value.body`,
		`sha256(value.flag ? value.a : coalesce(value.b, "x"))`: `value.flag value.a value.b`,
		`{"a": [mask(value.a)], "b": value.b}`:                  `value.a`,
		`value.users.map(u, u.id + mask(u.email))`:              `value.users.email`,
		`value.users.map(u, u.cards.map(u, mask(u.number)))`:    `value.users.cards.number`,
		`value.users.map(value, mask(value.email))`:             `value.users.email`,
		`(value.a + value.b).map(u, mask(u.email))`:             `value.a value.b`,
		`value.users.filter(u, u.active).map(u, mask(u.email))`: `value.users value.users.active`,
		`sha256(value.users.map(u, u.email).join())`:            `value.users value.users.email`,
	} {
		compiled, err := expr.Compile(source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		var paths []string
		for _, path := range compiled.Concealed() {
			text := path.Variable
			for _, field := range path.Fields {
				text += "." + field.Name
			}
			paths = append(paths, text)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s conceals %q, want %q", source, got, want)
		}
	}
}
