package expr_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// randomNumber favours the edges of 64 bits, where the two ways of computing meet.
func randomNumber(r *rand.Rand) record.Value {
	digits := func(n int) (text string) {
		for range n {
			text += string("01234567890000599"[r.IntN(17)])
		}
		return text
	}
	sign := []string{"", "-"}[r.IntN(2)]
	whole := func(most int) string {
		n, _ := new(big.Int).SetString(digits(1+r.IntN(most)), 10)
		return sign + n.String()
	}
	switch r.IntN(7) {
	case 0:
		return record.IntValue(r.Int64N(21) - 10)
	case 1:
		return record.IntValue([]int64{math.MaxInt64, math.MinInt64, 1 << 32, 1e18}[r.IntN(4)] + r.Int64N(5) - 2)
	case 2:
		return record.IntValue(int64(r.Uint64()) >> r.IntN(64))
	case 3:
		return record.NumberValue(whole(3) + "." + digits(1+r.IntN(3)))
	case 4:
		return record.NumberValue(whole(10) + "." + digits(1+r.IntN(17)))
	case 5:
		return record.NumberValue(whole(40) + "." + digits(1+r.IntN(40)))
	}
	return record.NumberValue(whole(5) + "e" + strconv.Itoa(r.IntN(61)-30))
}

func rational(v record.Value) *big.Rat {
	r, _ := new(big.Rat).SetString(string(valuetext.AppendText(nil, v)))
	return r
}

func power(n int) *big.Rat { return rational(record.NumberValue("1e" + strconv.Itoa(n))) }

func floor(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

func ceil(x *big.Rat) *big.Rat { return new(big.Rat).Neg(floor(new(big.Rat).Neg(x))) }

func trunc(x *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom()))
}

func round(x *big.Rat) *big.Rat { return trunc(new(big.Rat).Add(x, big.NewRat(int64(x.Sign()), 2))) }

func toPlaces(whole func(*big.Rat) *big.Rat, x *big.Rat, places int) *big.Rat {
	return new(big.Rat).Quo(whole(new(big.Rat).Mul(x, power(places))), power(places))
}

// documentedQuotient is exact, or has 20 places and 20 significant digits.
func documentedQuotient(a, b *big.Rat) *big.Rat {
	q := new(big.Rat).Quo(a, b)
	if _, ends := q.FloatPrec(); ends {
		return q
	}
	places := 20
	for new(big.Rat).Abs(q).Cmp(power(19-places)) < 0 {
		places++
	}
	return toPlaces(round, q, places)
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	compiled := map[string]*expr.Expr{}
	r := rand.New(rand.NewPCG(1, 2))
	s := &expr.Scope{}
	for range 3000 {
		s.Value, s.Key, s.Index = randomNumber(r), randomNumber(r), r.IntN(28)-5
		a, b := rational(s.Value), rational(s.Key)
		wants := map[string]*big.Rat{
			"value + key":         new(big.Rat).Add(a, b),
			"value - key":         new(big.Rat).Sub(a, b),
			"value * key":         new(big.Rat).Mul(a, b),
			"-value":              new(big.Rat).Neg(a),
			"abs(value)":          new(big.Rat).Abs(a),
			"round(value, index)": toPlaces(round, a, s.Index),
			"floor(value, index)": toPlaces(floor, a, s.Index),
			"ceil(value, index)":  toPlaces(ceil, a, s.Index),
			"trunc(value, index)": toPlaces(trunc, a, s.Index),

			"decimal(string(value))":                  a,
			"value == key ? 0 : value < key ? -1 : 1": big.NewRat(int64(a.Cmp(b)), 1),
		}
		if b.Sign() != 0 {
			wants["value / key"] = documentedQuotient(a, b)
			wants["value * key / key"] = a
			wants["value % key"] = new(big.Rat).Sub(a, new(big.Rat).Mul(b, trunc(new(big.Rat).Quo(a, b))))
		}
		for source, want := range wants {
			if compiled[source] == nil {
				compiled[source] = compile(t, source)
			}
			got, err := compiled[source].Eval(s)
			if err != nil || rational(got).Cmp(want) != 0 {
				t.Fatalf("%s of %s, %s, %d = %s, %v; want %s", source, valuetext.AppendText(nil, s.Value),
					valuetext.AppendText(nil, s.Key), s.Index, valuetext.AppendText(nil, got), err, want.FloatString(60))
			}
		}
	}
}
