package record

// Short reads a number in its usual form, as units / 10^scale. That is an Int, or
// a Number or String of at most 18 digits and point, after an optional minus.
func (v *Value) Short() (units int64, scale int, ok bool) {
	if v.Kind != Number && v.Kind != String {
		return v.Int, 0, v.Kind == Int
	}
	text := v.Text
	negative := text != "" && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if text == "" || len(text) > 18 {
		return 0, 0, false
	}
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			units = units*10 + int64(digit)
		case text[i] == '.' && scale == 0 && i < len(text)-1:
			scale = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	if negative {
		units = -units
	}
	return units, scale, true
}
