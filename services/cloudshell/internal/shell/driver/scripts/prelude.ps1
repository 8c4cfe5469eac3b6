# Prepares a PowerShell job's command, which pwsh.sh then invokes. No try block
# surrounds the command, because that would make every error terminating.
$__azshelterWork = $env:AZSHELTER_WORK
$__azshelterSpill = $env:AZSHELTER_SPILL
$env:AZSHELTER_WORK = $env:AZSHELTER_SPILL = $null
$__azshelterInitialEnvironment = [Environment]::GetEnvironmentVariables()
$PSStyle.OutputRendering = 'PlainText'
$ProgressPreference = 'SilentlyContinue'

# On exit, writes the changes for pwsh.sh: a list of "/directory", "NAME=value" and "NAME"
# (removed), each terminated by a NUL.
$null = Register-EngineEvent PowerShell.Exiting -SupportEvent -Action {
    $before = $global:__azshelterInitialEnvironment
    $after = [Environment]::GetEnvironmentVariables()
    $changes = @($ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath)
    foreach ($name in $after.Keys) {
        if ($after[$name] -cne $before[$name]) { $changes += "$name=$($after[$name])" }
    }
    foreach ($name in $before.Keys) {
        if (-not $after.Contains($name)) { $changes += $name }
    }
    $text = ($changes -join "`0") + "`0"
    try { [IO.File]::WriteAllText("$global:__azshelterWork.changes", $text) }
    catch { [IO.File]::WriteAllText("$global:__azshelterSpill.changes", $text) }
}

$__azshelterSource = [IO.File]::ReadAllText("$__azshelterWork.command")
$__azshelterParseErrors = $null
$__azshelterAst = [Management.Automation.Language.Parser]::ParseInput(
    $__azshelterSource, [ref]$null, [ref]$__azshelterParseErrors)
if ($__azshelterParseErrors) {
    [Console]::Error.WriteLine(($__azshelterParseErrors -join "`n"))
    [Environment]::Exit(1)
}

# After a script block returns, $? is no longer the status of its last command, so a statement
# that saves $? is inserted before each return and at the end.
$__azshelterSucceeded = $true
$__azshelterSource = & {
    $text = $__azshelterSource
    $saveStatus = '$__azshelterSucceeded = $?'
    $isReturn = { $args[0] -is [Management.Automation.Language.ReturnStatementAst] }
    $returns = @($__azshelterAst.FindAll($isReturn, $false))
    $end = $text.Length
    # Iterate in reverse, so that the remaining offsets stay valid.
    for ($i = $returns.Count - 1; $i -ge 0; $i--) {
        $extent = $returns[$i].Extent
        $value = $returns[$i].Pipeline
        if ($extent.EndOffset -gt $end) { continue }
        $end = $extent.StartOffset
        $replacement = ($value ? "$($value.Extent.Text); " : '') + "$saveStatus; return"
        $text = $text.Substring(0, $end) + $replacement + $text.Substring($extent.EndOffset)
    }
    $text
}
if ($__azshelterAst.EndBlock.Unnamed) {
    $__azshelterSource += "`n`n" + '$__azshelterSucceeded = $?'
}
$__azshelterBlock = [scriptblock]::Create($__azshelterSource)

# Standard input is left for programs to read, unless the command uses $input.
$__azshelterUsesInput = $__azshelterSource -match '\$input\b'
$__azshelterReadInput = { while ($null -ne ($line = [Console]::In.ReadLine())) { $line } }

# Unlike pwsh itself, this exits with LASTEXITCODE if the last command was a program that failed.
$__azshelterSetExitCode = {
    if (-not $__azshelterSucceeded) {
        $host.SetShouldExit(((Test-Path variable:LASTEXITCODE) -and $LASTEXITCODE) ? $LASTEXITCODE : 1)
    }
}
