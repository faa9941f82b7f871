package secret

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"jobrace/shared/smallfile"
)

// How much of a file is read. Notebooks and logs are where a secret is printed in the middle of much else.
const (
	headSize   = 4 << 10
	textSize   = 1 << 20
	recordSize = 64 << 20
)

var (
	credentialFolders = strings.Fields(".ssh .aws .azure .gnupg .kube .globus .password-store")
	// credentialFile matches the files that exist to hold credentials or typed commands, and their backups.
	credentialFile = regexp.MustCompile(`^([._]netrc|\.git-credentials|\.pgpass|\.pypirc|` +
		`\.s3cfg|\.passwd-s3fs|\.htpasswd|` +
		`\.vault-token|\.cdsapirc|\.mylogin\.cnf|\.irodsA|\.Xauthority|rclone\.conf|kaggle\.json|munge\.key|` +
		`id_(rsa|dsa|ecdsa|ed25519)(_sk)?|x509up.*|bt_u\d+(-.*)?|krb5cc_.*|` +
		`.*\.(keytab|key_secret|p12|pfx|kdbx)|\.\w*history)` +
		`(~|\.(bak|old|orig))?$`)
	settingsExtensions = strings.Fields(".env .ini .cfg .cnf .conf .config .yaml .yml .toml .properties")
	recordExtensions   = strings.Fields(".ipynb .log .out .err")
)

// IsFolder reports whether a folder of this name exists to hold credentials.
func IsFolder(base string) bool { return slices.Contains(credentialFolders, base) }

// IsSettings reports whether a file of this name holds settings, and not a program or data.
func IsSettings(base string) bool {
	return strings.HasPrefix(base, ".") || strings.Contains(base, ".env.") || strings.HasPrefix(base, "credentials") ||
		slices.Contains(settingsExtensions, strings.ToLower(filepath.Ext(base)))
}

var heads = sync.Pool{New: func() any { return new([headSize]byte) }}

// IsFile reports whether a regular file of the given size is a credential, or holds a secret.
// One that cannot be read cannot be copied either, and is none.
func IsFile(name string, size int64) bool {
	base := filepath.Base(name)
	// The signature by which tools mark a cache is the same everywhere.
	if size == 0 || base == "CACHEDIR.TAG" {
		return false
	}
	if credentialFile.MatchString(base) {
		return true
	}
	return withContent(name, size, func(content []byte) bool {
		if isKeyStore(content) {
			return true
		}
		return !isBinary(content) && (inText(content, IsSettings(base)) || isBareToken(base, content))
	})
}

// Line returns the number of the first line of a file that holds a secret, so that a message need not quote it.
// It is 0 if no single line does, as in a file that is known by its name or holds a private key.
func Line(name string) (number int) {
	found := withContent(name, recordSize, func(content []byte) bool {
		for line := range bytes.Lines(content) {
			number++
			if inText(line, IsSettings(filepath.Base(name))) {
				return true
			}
		}
		return false
	})
	if !found {
		return 0
	}
	return number
}

// withContent hands judge as much of a file as is searched: the head of a binary one, and of a text its UTF-8.
func withContent(name string, size int64, judge func([]byte) bool) bool {
	file, err := smallfile.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	buffer := heads.Get().(*[headSize]byte)
	defer heads.Put(buffer)
	n, _ := io.ReadFull(file, buffer[:min(size, headSize)])
	content := buffer[:n]
	order := utf16Order(content)
	if n == headSize && (order != nil || !isBinary(content)) {
		limit := int64(textSize)
		if slices.Contains(recordExtensions, filepath.Ext(name)) {
			limit = recordSize
		}
		whole := make([]byte, min(size, limit))
		copy(whole, content)
		more, _ := io.ReadFull(file, whole[n:])
		content = whole[:n+more]
	}
	if order != nil {
		content = fromUTF16(content, order)
	}
	return judge(content)
}

func isBinary(content []byte) bool { return slices.Contains(content[:min(len(content), headSize)], 0) }

// isBareToken finds a file such as hf_token.txt or wandb.key, which holds nothing but what its name says.
func isBareToken(base string, content []byte) bool {
	value := bytes.TrimSpace(content)
	if len(value) > longestValue || bytes.ContainsAny(value, " \t\n,") {
		return false
	}
	return gradeOf(strings.TrimSuffix(base, ".txt")).fits(base, string(value), false)
}

// utf16Order knows what Windows programs write by its mark, or by a start in ASCII. It is nil for anything else.
func utf16Order(head []byte) binary.ByteOrder {
	const mark, sample = 0xfeff, 8
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		ascii := 0
		for i := 0; i < sample && 2*i+1 < len(head); i++ {
			unit := order.Uint16(head[2*i:])
			if i == 0 && unit == mark {
				return order
			}
			if '\t' <= unit && unit <= '~' {
				ascii++
			}
		}
		if ascii == sample {
			return order
		}
	}
	return nil
}

func fromUTF16(content []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return []byte(strings.TrimPrefix(string(utf16.Decode(units)), "\ufeff"))
}

// keyStore matches the first bytes, in hexadecimal, of the binary files that hold keys.
var keyStore = regexp.MustCompile(`^(` + strings.Join([]string{
	`05020000....000[1-4]00`,                    // a Kerberos keytab
	`0504000c00010008`,                          // a Kerberos ticket cache
	`3082....02010330(82....|80)06092a864886`,   // PKCS #12
	`30(82....|81..|..)02010030..060[379]2[ab]`, // PKCS #8
	`3082....020100028[12]`,                     // PKCS #1
	`feedfeed0000000[12]`,                       // a Java key store
	`03d9a29a..fb4bb5`,                          // KeePass
}, "|") + `)`)

func isKeyStore(content []byte) bool {
	return keyStore.MatchString(hex.EncodeToString(content[:min(len(content), 20)]))
}
