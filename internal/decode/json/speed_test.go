package json

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/record"
)

// orders returns varied orders, each made of the members that arrange returns.
func orders(separator string, arrange func(n int, members []string) []string) (documents [][]byte) {
	dice := rand.New(rand.NewPCG(1, 1))
	for n := range 1024 {
		members := arrange(n, []string{
			fmt.Sprintf(`"id":%d`, 1_000_000+n), fmt.Sprintf(`"user_id":%d`, dice.IntN(1_000_000)), `"status":"paid"`, `"country":"BD"`,
			fmt.Sprintf(`"amount":%d.07`, dice.IntN(1000)), `"qty":3`, fmt.Sprintf(`"paid":%t`, dice.IntN(2) == 0),
			`"created_at":"2026-01-01T00:00:00.001Z"`, `"note":"` + "ring twice gift wrap please call before noon"[dice.IntN(9):] + `"`,
		})
		documents = append(documents, []byte("{"+strings.Join(members, separator)+"}"))
	}
	return documents
}

func BenchmarkParse(b *testing.B) {
	dice := rand.New(rand.NewPCG(2, 2))
	for name, documents := range map[string][][]byte{
		"plain": orders(",", func(_ int, members []string) []string { return members }),
		"mixed": orders(", ", func(_ int, members []string) []string {
			members[8] = `"note": "sonnez deux fois, \"très\" fort\nau caf\u00e9"`
			first := dice.IntN(4)
			return append(members[first:], members[:first]...)
		}),
		"shuffled": orders(",", func(_ int, members []string) []string {
			dice.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			return members
		}),
		"new-names": orders(",", func(n int, members []string) []string {
			return append([]string{fmt.Sprintf(`"n%d":0`, n)}, members[1:]...)
		}),
	} {
		b.Run(name, func(b *testing.B) {
			var p Parser
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := p.Parse(new(record.Value), documents[i%len(documents)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
