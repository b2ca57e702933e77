package protobuf

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// parse reads one file, and notes the messages that it only implies.
func (f *File) parse(path, text string) (protocompile.SearchResult, error) {
	// Confluent's Java serializer spells a map as a repeated entry with the option
	// map_entry, which the compiler takes only from a descriptor.
	spellsEntries := strings.Contains(text, "map_entry")
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(asEdition2023(text)), faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	parsed, err := parser.ResultFromAST(tree, !spellsEntries, faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	file := parsed.FileDescriptorProto()
	err = errors.Join(dropIdleOptions(file), walk.DescriptorProtos(file, func(name protoreflect.FullName, element proto.Message) error {
		if message, ok := element.(*descriptorpb.DescriptorProto); ok {
			if _, isWritten := parsed.MessageNode(message).(*ast.MessageNode); !isWritten {
				f.implied[name] = true
			}
			markMapEntry(message)
		}
		return nil
	}))
	if spellsEntries {
		return protocompile.SearchResult{Proto: file}, err
	}
	return protocompile.SearchResult{ParseResult: parsed}, err
}

func markMapEntry(message *descriptorpb.DescriptorProto) {
	options := message.GetOptions().GetUninterpretedOption()
	for i, option := range options {
		if option.GetName()[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true" {
			message.Options.MapEntry = new(true)
			message.Options.UninterpretedOption = slices.Delete(options, i, i+1)
			return
		}
	}
}

var (
	edition2024 = regexp.MustCompile(`(\bedition\s*=\s*["'])2024`)
	// syntax2024 matches a type's visibility, and the import of a file for its options.
	syntax2024 = regexp.MustCompile(`\b(?:export|local)(\s+(?:message|enum)\s+\w+\s*\{)|\bimport\s+option\s*["'][^;\n]*;`)
)

// asEdition2023 rewrites edition 2024, which the compiler lacks, and which
// changes nothing on the wire.
func asEdition2023(text string) string {
	if !edition2024.MatchString(text) {
		return text
	}
	return syntax2024.ReplaceAllString(edition2024.ReplaceAllString(text, "${1}2023"), "$1")
}

// dropIdleOptions removes the options that cannot change how a message is read,
// so that none fails for being newer than the file that declares it.
func dropIdleOptions(file *descriptorpb.FileDescriptorProto) error {
	return protorange.Range(file.ProtoReflect(), func(path protopath.Values) error {
		value, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		options, ok := value.Interface().(interface {
			GetUninterpretedOption() []*descriptorpb.UninterpretedOption
		})
		if ok && len(options.GetUninterpretedOption()) > 0 {
			kept := slices.DeleteFunc(options.GetUninterpretedOption(), isIdle)
			value.Mutable(value.Descriptor().Fields().ByName("uninterpreted_option")).List().Truncate(len(kept))
		}
		return nil
	})
}

func isIdle(option *descriptorpb.UninterpretedOption) bool {
	return slices.ContainsFunc(option.GetName(), func(part *descriptorpb.UninterpretedOption_NamePart) bool {
		name := part.GetNamePart()
		return part.GetIsExtension() || name == "enforce_naming_style" || name == "default_symbol_visibility"
	})
}
