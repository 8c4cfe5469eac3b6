package audit_test

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/azshelter/azshelter/internal/audit"
)

// In these tables, each § is a secret. A row without one must stay unchanged.
func assertScriptMasked(t *testing.T, template string) (script, expected string) {
	t.Helper()
	script = strings.ReplaceAll(template, "§", "hunter2")
	expected = strings.ReplaceAll(template, "§", "***")
	if actual := audit.Mask([]string{script})[0]; actual != expected {
		t.Errorf("got      %s\nexpected %s", actual, expected)
	}
	return script, expected
}

func TestMask_ScriptAndArgumentsAgree(t *testing.T) {
	for _, template := range []string{
		`redis-server --requirepass § --port 6379`,
		`curl --oauth2-bearer § https://example.com`,
		`curl -su § https://example.com`,
		`sudo /usr/bin/curl -sSLu§ -ousers.txt https://example.com`,
		`curl -H 'Authorization: §' -H 'X-Api-Key: §' -H 'Accept: text/plain' -H 'Cookie: §' https://example.com`,
		`curl -d 'user=me&password=§&next=1' 'https://me:§@example.com/a?sig=§&sp=r'`,
		`curl -d '{"clientSecret": "§", "name": "app"}' https://example.com`,
		`az webapp config appsettings set --settings '[{"name":"DB_PASSWORD","value":"§"},{"name":"PORT","value":"http"}]'`,
		`env DB_PASSWORD_PROD=§ AZURE_DEVOPS_EXT_PAT=§ PGPASSWORD=§ ASK_API_KEY_2=§ TOKEN_FILE=/run/token PATH=/bin tool`,
		`az containerapp secret set -n app --secrets one=§ two=§ -g group`,
		`az container create --secure-environment-variables A=§ B=§ --environment-variables C=3 DB_PASS=§`,
		`aws configure set aws_secret_access_key §`,
		`aws configure set region eu-west-1`,
		`npm config set //registry.example.com/:_authToken §`,
		`dotnet user-secrets set Db:Password §`,
		`sqlcmd -S server -U sa -P § -p -Q 'select 1'`,
		`az rest -m delete -u https://management.azure.com/subscriptions/s/resourceGroups/g`,
		`az deployment group create -g group -p @file -p location=westeurope adminPassword=§`,
		`az login --service-principal -u app -p § --tenant t`,
		`az login --service-principal -u app -p @certificate.pem`,
		`az sql server create -n storage -u admin -p §`,
		`az mysql flexible-server create -p §`,
		`az webapp create -n app -p plan`,
		`az vm create --generate-ssh-keys -n vm --ssh-key-values id.pub --admin-password §`,
		`az keyvault secret set --vault-name vault --name password --value §`,
		`az appconfig kv delete --key color`,
		`az keyvault set-policy --secret-permissions get list`,
		`az vm run-command invoke --scripts 'sqlcmd -P § -i a.sql; reboot'`,
		`docker login -u me -p § example.com`,
		`docker login --password-stdin example.com`,
		`docker run -p 80:80 -u 1000 -e MYSQL_ROOT_PASSWORD=§ mysql`,
		`docker exec db mysql -uroot -p§ shop`,
		`psql --no-password shop`,
		`mysql -p shop -P 3306`,
		`sshpass -p § scp -p file host:`,
		`ssh -p 22 host 'redis-cli -a § ping'`,
		`bash -ec 'curl -u § https://example.com && mkdir -p a'`,
		`kubectl create secret generic db --from-literal=user=§ --from-literal pin=§ --kubeconfig config`,
		`helm install app chart --set db.password=§ --set replicas=2`,
		`gh secret set DEPLOY -b §`,
		`gh issue create -b text`,
		`openssl pkcs12 -export -passout § -in a.pem`,
		`java -Djavax.net.ssl.keyStorePassword=§ -jar app.jar`,
		`git clone ssh://git@example.com/repository`,
		`tool 'Server=db;User Id=sa;Password=§;Encrypt=true' --bypass proxy`,
	} {
		script, expectedScript := assertScriptMasked(t, template)
		arguments, _ := shell.Fields(script, nil)
		expected, _ := shell.Fields(expectedScript, nil)
		if actual := audit.Mask(arguments); len(actual) < 2 || !slices.Equal(actual, expected) {
			t.Errorf("got      %q\nexpected %q", actual, expected)
		}
	}
}

func TestMask_ShellSyntax(t *testing.T) {
	for _, template := range []string{
		`DB_PASSWORD_PROD=§ tool; export AZURE_DEVOPS_EXT_PAT='§'; local token="§"; passwords=(§ §)`,
		`curl -u § a | sort -u file && mkdir -p directory`,
		`tool --password "$PASSWORD" --token "§$(az group delete -n g)" --secret ${SECRET:-§}`,
		`result=$(sqlcmd -P § -Q "select 1")`,
		`grep "password=" file; az group delete -n "g"`,
		`if true; then for i in 1 2; do az login -p "§"; done; fi # TOKEN=§`,
		`curl -d "{\"password\": \"§\", \"name\": \"$name\"}" https://example.com`,
		"cat > config.yaml <<E\nuser: me\npassword: §\nE\nreboot",
		"kubectl apply -f - <<E\nenv:\n- name: API_TOKEN\n  value: §\n- name: MODE\n  value: fast\nE",
		"bash <<'E'\nsqlcmd -P §\nE",
		`$password = "§"`,
		`echo -n § | docker login --password-stdin; gh auth login --with-token <<< "§"; echo text | cat`,
		// bash cannot parse these.
		`$s = (ConvertTo-SecureString "§" -AsPlainText); Connect -Password § -Name (1)`,
		`sqlcmd -P '§' -Q (; mkdir -p directory`,
		`az login -p "§`,
	} {
		assertScriptMasked(t, template)
	}
}

func TestMask_WholeValue(t *testing.T) {
	for _, command := range [][]string{
		{`curl -H "Authorization: token SESAME" https://example.com`},
		{"curl", "-H", "Authorization: token SESAME"},
		{"curl", "-su", "me:SESAME"},
		{"az", "login", "-p", "@SESAME1"},
		{"tool", "--password", "-SESAME"},
		{"tool", "--password", "SESAME=x"},
		{"tool --password SES\\\nAME'SESAME'"},
		{"echo " + strings.Repeat("x", 16<<10-30) + " https://me:SESAME-and-more-than-fits@example.com"},
	} {
		masked := strings.Join(audit.Mask(command), " ")
		if strings.Contains(masked, "AME") || !strings.Contains(masked, "***") {
			t.Errorf("the masked command ends in %q", masked[max(0, len(masked)-100):])
		}
	}
}

func BenchmarkMask(b *testing.B) {
	for name, command := range map[string][]string{
		"arguments": {"git", "log", "--oneline", "-n", "5"},
		"script":    {"az group list --query [].name -o tsv"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				audit.Mask(command)
			}
		})
	}
}
