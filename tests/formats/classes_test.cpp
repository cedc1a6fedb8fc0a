#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Classes : public FormatTest {
 protected:
  // One image in each of these folders.
  void put_folders(std::initializer_list<std::string> folders) const {
    for (const std::string& folder : folders) put(folder + "/0.jpg", "image");
  }
  fs::path put_tar(const std::string& name, std::initializer_list<std::string> folders) const {
    std::string members;
    for (const std::string& folder : folders) members += tar_member(folder + "/0.jpg", "image");
    return put(name, members + kTarEnd);
  }
  std::vector<std::string> names_in(const fs::path& dataset) {
    return open(dataset)->job().dataset.class_names();
  }
};

TEST_F(Classes, OfAHeldOutSplitKeepTheirTrainingNumbersInEveryFormat) {
  put_folders({"train/cat", "train/dog", "train/fox", "val/cat", "val/fox"});
  put_tar("Train-0.tar", {"cat", "dog", "fox"});
  put_tar("Test-7.tar", {"cat", "fox"});
  put("table/train.csv", "label,kg\ncat,1\ndog,2\nfox,3\n");
  put("table/dev.csv", "label,kg\ncat,1\nfox,3\n");
  put("train.txt", "train/cat/0.jpg cat\ntrain/dog/0.jpg dog\ntrain/fox/0.jpg fox\n");
  put("valid.txt", "val/cat/0.jpg cat\nval/fox/0.jpg fox\n");
  for (const char* split : {"val", "val/", "Test-7.tar", "table/dev.csv", "valid.txt"}) {
    EXPECT_THAT(labels_of(data_ / split), ElementsAre(0, 2)) << split;
    EXPECT_THAT(names_in(data_ / split), ElementsAre("cat", "dog", "fox")) << split;
  }
}

TEST_F(Classes, AreFoundInATrainingSplitOfAnotherSpelling) {
  for (const auto& [train, held_out] :
       std::map<std::string, std::string>{{"a/KDDTrain+.csv", "a/KDDTest+.csv"},
                                          {"b/adult.data", "b/adult.test"},
                                          {"c/Train.csv", "c/test.csv"},
                                          {"d/train_v2.csv", "d/dev_matched.tsv"}}) {
    put(train, "label,kg\ncat,1\ndog,2\n");
    EXPECT_THAT(labels_of(put(held_out, "label,kg\ndog,1\n")), ElementsAre(1)) << held_out;
  }
  put_folders({"e/train/cat", "e/train/dog", "e/train/fox", "e/Val/dog"});
  EXPECT_THAT(labels_of(data_ / "e/Val"), ElementsAre(1));
  EXPECT_THAT(labels_of(put_tar("e/test.tar", {"dog", "fox"})), ElementsAre(1, 2));
  EXPECT_THAT(labels_of(put("e/Val/list.txt", "dog/0.jpg dog\n")), ElementsAre(1));
  put_tar("f/train-000.tar", {"cat"});
  put_tar("f/train-001.tar", {"dog", "fox"});
  EXPECT_THAT(labels_of(put_tar("f/val-000.tar", {"dog", "fox"})), ElementsAre(1, 2));
}

TEST_F(Classes, FollowATrainingSplitThatHasChanged) {
  put_folders({"train/cat", "train/fox", "val/cat", "val/fox"});
  options_.order = Order::balanced;
  EXPECT_THAT(labels_of(data_ / "val"), ElementsAre(0, 1));
  put_folders({"train/ant"});
  EXPECT_THAT(labels_of(data_ / "val"), ElementsAre(1, 2));
}

TEST_F(Classes, ThatTrainingLacksAreRefusedUntilAllAreStated) {
  put_folders({"train/cat", "train/fox", "val/cat", "val/dog", "test/emu"});
  EXPECT_THAT(error_of(data_ / "val"), AllOf(HasSubstr("'dog'"), HasSubstr("`classes`")));
  open(data_ / "test");
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("shares no class")));
  options_.classes = "fox,dog,cat";
  EXPECT_THAT(labels_of(data_ / "train"), ElementsAre(2, 0));
  EXPECT_THAT(labels_of(data_ / "val"), ElementsAre(2, 1));
  EXPECT_THAT(error_of(data_ / "test"), HasSubstr("such as 'emu'"));
}

TEST_F(Classes, ComeFromAFileHoweverItWasSaved) {
  put_folders({"pets/a, b", "pets/é"});
  for (const std::string& text :
       {std::string("é\nother\na, b\n"), std::string("\xEF\xBB\xBFé \r\n\r\nother\r\n\"a, b\""),
        std::string("\xFF\xFE\xE9\0\n\0x\0\n\0"
                    "a\0,\0 \0b\0",
                    18)}) {
    options_.classes = put("classes.txt", text);
    EXPECT_THAT(labels_of(data_ / "pets"), ElementsAre(2, 0));
  }
  for (const auto& [text, words] : std::map<std::string, std::string>{
           {"\xE9\na, b\n", "`encoding`"},
           {"Class\né\na, b\n", "line 1: 'Class' looks like a header"},
           {"é\n# pets\na, b\n", "line 2"},
           {"é\na, b\né\n", "repeats 'é'"},
           {"\n", "is empty"}}) {
    options_.classes = put("classes.txt", text);
    EXPECT_THAT(error_of(data_ / "pets"), AllOf(HasSubstr("classes.txt"), HasSubstr(words)));
  }
  options_.classes = "absent.txt";
  EXPECT_THAT(error_of(data_ / "pets"), HasSubstr("absent.txt: cannot"));
}

TEST_F(Classes, NameOrRenumberLabelsThatAreNumbers) {
  const fs::path table = put("a.csv", "label,x\n1,5\n-1,6\n");
  options_.classes = "-1,1";
  EXPECT_THAT(labels_of(table), ElementsAre(1, 0));
  options_.classes = "0,1";
  EXPECT_THAT(error_of(table), AllOf(HasSubstr("record 1"), HasSubstr("-1 is not in `classes`")));
  options_.classes = "cat,dog";
  EXPECT_THAT(labels_of(put("b.csv", "label,x\n1,5\n0,6\n")), ElementsAre(1, 0));
}

TEST_F(Classes, NumberAFieldOfText) {
  const fs::path archive =
      put("a.tar", tar_member("0.cls", "dog\n") + tar_member("1.cls", "cat") + kTarEnd);
  options_.classes = "cat,dog";
  EXPECT_THAT(labels_of(archive, "cls"), ElementsAre(1, 0));
  const std::string dog = stored<std::uint32_t>({'d', 'o', 'g', 0});
  EXPECT_THAT(labels_of(put("a.npy", npy("[('y', '<U4')]", "(1,)", dog)), "y"), ElementsAre(1));
}

TEST_F(Classes, AreSharedBetweenRoots) {
  put_folders({"a/cat", "a/fox", "b/cat", "b/dog", "b/fox"});
  EXPECT_THAT(labels_of(data_ / "{a,b}"), ElementsAre(0, 2, 0, 1, 2));
  EXPECT_THAT(names_in(data_ / "b/{cat,fox}"), ElementsAre("cat", "fox"));
}

TEST_F(Classes, AreNotFoldersThatMeanSomethingElse) {
  put_folders({"unzipped/pets/cat", "unzipped/pets/dog", "voc/images", "voc/masks", "all/train",
               "all/test"});
  EXPECT_THAT(error_of(data_ / "unzipped"), HasSubstr("or those within, such as 'cat'"));
  EXPECT_THAT(error_of(data_ / "voc"), HasSubstr("'masks' would be a class"));
  EXPECT_THAT(error_of(data_ / "all"), HasSubstr("different splits"));
  for (const char* name : {"yolo/images/1.jpg", "yolo/images/2.jpg", "yolo/labels/1.txt"})
    put(name, "0");
  EXPECT_THAT(error_of(data_ / "yolo"), HasSubstr("its folders are no classes"));
  options_.classes = "cat,dog";
  EXPECT_THAT(labels_of(data_ / "unzipped"), ElementsAre(0, 1));
}

TEST_F(Classes, MayBeNamedLikeASplit) {
  put_folders({"things/bullet train", "things/test tube", "things/valid", "things/invalid"});
  EXPECT_THAT(labels_of(data_ / "things"), ElementsAre(0, 1, 2, 3));
}

TEST_F(Classes, ThatDifferOnlyInCaseGetAWarning) {
  put_folders({"Cat", "cat"});
  open(data_);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("differ only in case")));
}

TEST_F(Classes, HaveALabelOnlyInAFieldThatIsNamedAsOne) {
  for (const auto& [fields, label] : std::map<std::vector<std::string>, std::string>{
           {{"pos_x", "pos_y"}, ""},
           {{"x", "y", "z"}, ""},
           {{"image", "label_mask"}, ""},
           {{"num_labels", "tokens"}, ""},
           {{"coarse_label", "fine_label"}, ""},
           {{"x1", "x2", "y"}, "y"},
           {{"images", "train_labels"}, "train_labels"}}) {
    std::string descr;
    for (const std::string& name : fields) descr += "('" + name + "', '|u1'), ";
    const fs::path file =
        put("a.npy", npy("[" + descr + "]", "(1,)", std::string(fields.size(), 1)));
    EXPECT_EQ(open(file)->job().dataset.survey().label, label) << descr;
  }
}

}  // namespace
}  // namespace forebay::test
